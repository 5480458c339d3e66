-- Every version of these resources, and the cache tables that they have or once had.
WITH pointers AS (
    SELECT * FROM catalog_resources WHERE source_identity = ANY (%(sources)s::text[])
)
SELECT
    source_identity, resource_identity, view_name, version, versions.schema_name,
    versions.table_name, versions.row_count, size_bytes
FROM pointers JOIN raw_table_versions AS versions USING (resource_identity)

UNION ALL

SELECT
    source_identity, resource_identity, view_name, NULL, 'public', relname::text COLLATE "default",
    CASE WHEN relname = table_name THEN row_count END, pg_total_relation_size(pg_class.oid)
FROM pointers
JOIN pg_class ON relnamespace = 'public'::regnamespace AND relname IN (
    -- Names.cache_table and Names.kept_cache_table.
    ('cache_' || regexp_replace(view_name, '__', '_'))::name,
    ('cache_' || regexp_replace(view_name, '__', '_') || '__o')::name
)

ORDER BY resource_identity, version
