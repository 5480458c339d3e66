WITH resources AS (
    SELECT
        portal,
        count(*) AS resources,
        count(*) FILTER (WHERE state = 'failed') AS failed,
        count(*) FILTER (WHERE state = 'held') AS held,
        count(*) FILTER (WHERE state = 'skipped') AS skipped,
        count(*) FILTER (WHERE due) AS due
    FROM resource_states
    WHERE %(portal)s::text IS NULL OR portal = %(portal)s
    GROUP BY portal
), tables AS (
    SELECT portal, count(*) AS tables, sum(row_count)::bigint AS rows
    FROM catalog_resources
    WHERE table_name IS NOT NULL AND (%(portal)s::text IS NULL OR portal = %(portal)s)
    GROUP BY portal
), crawled AS (
    SELECT portal, max(started_at) FILTER (WHERE problem IS NULL) AS crawled_at
    FROM crawls
    WHERE %(portal)s::text IS NULL OR portal = %(portal)s
    GROUP BY portal
)
SELECT
    portal, coalesce(resources, 0) AS resources, coalesce(tables, 0) AS tables,
    coalesce(rows, 0) AS rows, coalesce(failed, 0) AS failed, coalesce(held, 0) AS held,
    coalesce(skipped, 0) AS skipped, coalesce(due, 0) AS due, crawled_at
FROM resources FULL JOIN crawled USING (portal) LEFT JOIN tables USING (portal)
ORDER BY portal
