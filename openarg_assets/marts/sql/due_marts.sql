-- The marts with requests that no refresh has answered, and whether more are about to come: from
-- a harvest that is under way, or from the refresh of a mart that they read.
SELECT
    mart_id,
    max(request_id) || '/' || count(*) AS requests,
    now() - min(requested_at) AS waited,
    EXISTS (
        SELECT FROM cached_datasets
        WHERE due AND (portal = ANY (mart.source_portals) OR '*' = ANY (mart.source_portals))
    ) OR EXISTS (
        SELECT FROM mart_definitions AS upstream JOIN mart_refresh_requests USING (mart_id)
        WHERE upstream.mart_id = ANY (mart.source_marts) AND upstream.status <> 'failed'
    ) AS more_to_come
FROM mart_refresh_requests
JOIN mart_definitions AS mart USING (mart_id)
GROUP BY mart_id, source_portals, source_marts
ORDER BY mart_id
