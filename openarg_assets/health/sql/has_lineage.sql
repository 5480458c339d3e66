WITH tables AS MATERIALIZED (
    SELECT resource_identity, to_regclass(schema_name || '.' || table_name)::oid AS oid
    FROM catalog_resources
    WHERE portal = %(portal)s AND table_name IS NOT NULL
)
SELECT resource_identity, 'it has no primary key' AS problem
FROM tables
WHERE oid IS NOT NULL AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = oid AND indisprimary)

UNION ALL

SELECT resource_identity, 'it lacks ' || array_to_string(ARRAY(
    SELECT unnest(%(lineage)s::name[]) EXCEPT SELECT unnest(present) ORDER BY 1
), ', ')
FROM tables, LATERAL (
    SELECT ARRAY(
        SELECT attname FROM pg_attribute WHERE attrelid = oid AND starts_with(attname, '_')
    ) OFFSET 0
) AS columns (present)
WHERE oid IS NOT NULL AND NOT present @> %(lineage)s::name[]
