SELECT resource_identity, concat('last confirmed on ', checked_at::date) AS problem
FROM cached_datasets
WHERE portal = %(portal)s AND requested_at IS NOT NULL AND status <> 'skipped'
    AND checked_at < now() - interval '2 days'

UNION ALL

SELECT
    %(portal)s,
    coalesce('the catalog was last read on ' || max(started_at)::date, 'it was never harvested')
FROM crawls
WHERE portal = %(portal)s AND problem IS NULL
HAVING coalesce(max(started_at) < now() - interval '2 days', true)
