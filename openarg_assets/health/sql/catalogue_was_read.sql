SELECT %(portal)s::text AS portal, problem
FROM (
    (SELECT 1 AS place, problem FROM crawls WHERE portal = %(portal)s ORDER BY crawl_id DESC LIMIT 1)
    UNION ALL
    SELECT 2, 'its catalog has never been read'
    ORDER BY place LIMIT 1
) AS last_crawl
WHERE problem IS NOT NULL
