SELECT resource_identity, held_identity, held_version, held_because
FROM resource_states
WHERE portal = %(portal)s AND held_because IS NOT NULL AND state NOT IN ('unlisted', 'skipped')
