-- The marts with requests that no refresh has answered.
SELECT
    mart_id,
    max(request_id) || '/' || count(*) AS requests,
    now() - min(requested_at) AS waited,
    EXISTS (
        SELECT FROM cached_datasets
        WHERE due AND (portal = ANY (source_portals) OR '*' = ANY (source_portals))
    ) AS harvest_under_way
FROM mart_refresh_requests
JOIN mart_definitions USING (mart_id)
GROUP BY mart_id, source_portals
ORDER BY mart_id
