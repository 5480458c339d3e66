SELECT portal, string_agg(mark, ' ' ORDER BY mark) AS revision
FROM (
    SELECT
        portal,
        concat_ws(' ', count(*), count(error_category), max(checked_at), max(failed_at)) AS mark
    FROM cached_datasets GROUP BY portal

    UNION ALL

    SELECT portal, concat_ws(' ', max(updated_at), count(view_blocked_by))
    FROM catalog_resources GROUP BY portal

    UNION ALL

    SELECT portal, max(crawl_id)::text FROM crawls GROUP BY portal

    UNION ALL

    SELECT split_part(resource_identity, '::', 1), max(dropped_at)::text
    FROM cache_drop_audit GROUP BY 1
) AS marks
GROUP BY portal
HAVING EXISTS (SELECT FROM cached_datasets WHERE portal = marks.portal)
    OR EXISTS (SELECT FROM crawls WHERE portal = marks.portal)
