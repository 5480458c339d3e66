SELECT resource_identity, concat('v' || version || ': ', description) AS problem
FROM schema_changes
WHERE starts_with(resource_identity, %(portal)s || '::') AND changed_at > now() - interval '7 days'
