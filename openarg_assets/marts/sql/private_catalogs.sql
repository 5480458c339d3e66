-- The server's own tables that a view names and a role may not read, such as pg_authid. pg_depend
-- records no use of a built-in table, so they are taken from the view's stored query tree.
SELECT found[1]::oid::regclass::text AS name
FROM pg_rewrite, regexp_matches(ev_action::text, ':relid (\d+)', 'g') AS found
WHERE ev_class = %(view)s::regclass
    AND found[1]::oid < 16384  -- the first id of a user's object
    AND NOT has_table_privilege(%(role)s, found[1]::oid, 'SELECT')
