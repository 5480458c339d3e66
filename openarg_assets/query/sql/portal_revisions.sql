-- A revision never comes back, even when a promote is undone: the replay may have reported the state
-- in between. Times are added up, since a transaction that began earlier can commit later.
SELECT portal, coalesce(string_agg(mark, ' ' ORDER BY mark), '') AS revision
FROM (
    SELECT portal, true AS is_known, concat_ws(
        ' ', count(*), count(error_category), count(*) FILTER (WHERE due),
        max(greatest(checked_at, failed_at))
    ) AS mark
    FROM cached_datasets GROUP BY portal

    UNION ALL

    SELECT unnest(%(declared)s::text[]), true, NULL

    UNION ALL

    SELECT portal, false, max(crawl_id)::text FROM crawls GROUP BY portal

    UNION ALL

    SELECT portal, false, concat_ws(' ', count(view_blocked_by), sum(extract(epoch FROM updated_at)))
    FROM catalog_resources GROUP BY portal

    UNION ALL

    SELECT split_part(resource_identity, '::', 1), false, max(dropped_at)::text
    FROM cache_drop_audit GROUP BY 1
) AS marks
GROUP BY portal
HAVING bool_or(is_known)
ORDER BY portal
