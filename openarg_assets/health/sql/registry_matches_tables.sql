-- One statement sees the registry and pg_class at one moment, so a landing cannot cause an alarm.
-- Just after a first harvest Postgres takes the registry for empty, and would join it by nested
-- scans. OFFSET 0 and EXCEPT leave it no such choice.
WITH pointers AS (
    SELECT * FROM catalog_resources WHERE portal = %(portal)s
), versions AS (
    SELECT
        version.*, pointers.schema_name AS live_schema, pointers.table_name AS live_table
    FROM pointers, LATERAL (
        SELECT * FROM raw_table_versions WHERE resource_identity = pointers.resource_identity
        OFFSET 0
    ) AS version
), named AS (
    SELECT resource_identity, schema_name, table_name FROM versions
    UNION
    SELECT resource_identity, schema_name, table_name FROM pointers WHERE table_name IS NOT NULL
), unregistered AS (
    SELECT relname::text COLLATE "default" AS table_name FROM pg_class
    WHERE relnamespace = 'raw'::regnamespace AND relkind = 'r'
    EXCEPT
    SELECT table_name FROM raw_table_versions WHERE schema_name = 'raw'
)
SELECT resource_identity, concat(schema_name, '.', table_name, ' does not exist') AS problem
FROM named
WHERE NOT EXISTS (
    SELECT FROM pg_class
    WHERE relname = table_name::name AND relnamespace = to_regnamespace(schema_name)
)

UNION ALL

SELECT resource_identity, concat('raw.', unregistered.table_name, ' is not in the registry')
FROM unregistered
JOIN pointers ON view_name = substring(unregistered.table_name FROM '^(.*)__v\d+$')

UNION ALL

SELECT
    resource_identity,
    concat(table_name, CASE
        WHEN superseded_at IS NULL THEN ' is not superseded, but another table is live'
        ELSE ' is live, but marked as superseded'
    END)
FROM versions
WHERE live_schema = 'raw' AND (superseded_at IS NULL) = (table_name IS DISTINCT FROM live_table)
