-- Those of the named relations that exist and that LOCK accepts, in the order of their names.
SELECT name
FROM unnest(%s::text[]) AS name
JOIN pg_class ON oid = to_regclass(name)
WHERE relkind IN ('r', 'p', 'v')
ORDER BY name
