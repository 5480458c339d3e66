SELECT
    resource_identity,
    concat(error_category, ', attempt ', attempt_count, ': ', error_message) AS problem
FROM cached_datasets
WHERE portal = %(portal)s AND error_category IS NOT NULL
    AND (requested_at IS NOT NULL OR listed_id IS NULL)
