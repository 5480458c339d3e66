SELECT resources, tables, rows, failed, held, skipped, due, crawled_at
FROM (
    SELECT
        count(*) AS resources,
        count(*) FILTER (WHERE state = 'failed') AS failed,
        count(*) FILTER (WHERE state = 'held') AS held,
        count(*) FILTER (WHERE state = 'skipped') AS skipped,
        count(*) FILTER (WHERE due) AS due
    FROM resource_states WHERE portal = %(portal)s
) AS resources, (
    SELECT count(*) AS tables, coalesce(sum(row_count), 0)::bigint AS rows
    FROM catalog_resources WHERE portal = %(portal)s AND table_name IS NOT NULL
) AS tables, (
    SELECT max(started_at) AS crawled_at FROM crawls WHERE portal = %(portal)s AND problem IS NULL
) AS crawled
