-- Sensors ask at every tick, so only one large table is read. A landing shows in its checked_at, and
-- `raw promote` in its table_name or in the holds.
SELECT portal, coalesce(string_agg(mark, ' ' ORDER BY mark), '') AS revision
FROM (
    SELECT portal, true AS is_known, concat_ws(
        ' ', count(*), count(error_category), max(greatest(checked_at, failed_at)),
        sum(hashtext(table_name))
    ) AS mark
    FROM cached_datasets GROUP BY portal

    UNION ALL

    SELECT unnest(%(declared)s::text[]), true, NULL

    UNION ALL

    SELECT portal, false, max(crawl_id)::text FROM crawls GROUP BY portal

    UNION ALL

    SELECT portal, false, count(*) || ' blocked'
    FROM catalog_resources WHERE view_blocked_by IS NOT NULL GROUP BY portal

    UNION ALL

    SELECT split_part(source_identity, '::', 1), false, count(*) || ' held' FROM holds GROUP BY 1

    UNION ALL

    SELECT split_part(resource_identity, '::', 1), false, max(dropped_at)::text
    FROM cache_drop_audit GROUP BY 1
) AS marks
GROUP BY portal
HAVING bool_or(is_known)
ORDER BY portal
