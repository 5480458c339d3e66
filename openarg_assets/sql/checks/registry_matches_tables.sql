-- One statement sees the registry and pg_class at one moment, so a landing cannot cause an alarm.
WITH pointers AS (
    SELECT * FROM catalog_resources WHERE portal = %(portal)s
), versions AS (
    SELECT versions.* FROM raw_table_versions AS versions JOIN pointers USING (resource_identity)
), named AS (
    SELECT resource_identity, schema_name, table_name FROM versions
    UNION
    SELECT resource_identity, schema_name, table_name FROM pointers WHERE table_name IS NOT NULL
)
SELECT resource_identity, concat(schema_name, '.', table_name, ' does not exist') AS problem
FROM named
WHERE NOT EXISTS (
    SELECT FROM pg_class
    WHERE relname = table_name::name AND relnamespace = to_regnamespace(schema_name)
)

UNION ALL

SELECT resource_identity, concat('raw.', relname, ' is not in the registry')
FROM pg_class
JOIN pointers ON view_name = substring(relname::text FROM '^(.*)__v\d+$') COLLATE "default"
WHERE relnamespace = 'raw'::regnamespace AND relkind = 'r'
    AND NOT EXISTS (
        SELECT FROM raw_table_versions
        WHERE schema_name = 'raw' AND table_name = relname::text COLLATE "default"
    )

UNION ALL

SELECT
    resource_identity,
    concat(versions.table_name, CASE
        WHEN superseded_at IS NULL THEN ' is not superseded, but another table is live'
        ELSE ' is live, but marked as superseded'
    END)
FROM versions
JOIN pointers USING (resource_identity)
WHERE pointers.schema_name = 'raw'
    AND (superseded_at IS NULL) = (versions.table_name IS DISTINCT FROM pointers.table_name)
