SELECT
    resource_identity,
    concat(error_category, ', attempt ', attempt_count, ': ', error_message) AS problem
FROM resource_states
WHERE portal = %(portal)s AND state = 'failed'
