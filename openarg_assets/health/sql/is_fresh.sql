SELECT resource_identity, concat('last confirmed on ', checked_at::date) AS problem
FROM cached_datasets
WHERE portal = %(portal)s AND requested_at IS NOT NULL AND checked_at < now() - interval '2 days'

UNION ALL

SELECT %(portal)s, concat('the catalogue was last read on ', max(started_at)::date)
FROM crawls
WHERE portal = %(portal)s AND problem IS NULL
HAVING max(started_at) < now() - interval '2 days'
