-- Every table that a resource has or had, and whether the table and its view are really there.
SELECT
    resource_identity, slug, view_name, last_version, schema_name, table_name, row_count,
    source_file_hash, parser_version, view_blocked_by,
    coalesce((
        SELECT rows_set_aside FROM raw_table_versions AS versions
        WHERE (versions.schema_name, versions.table_name) = (pointer.schema_name, pointer.table_name)
    ), (
        SELECT count(*) FROM rows_set_aside WHERE table_name = pointer.table_name
    )) AS rows_set_aside,
    to_regclass(schema_name || '.' || table_name) IS NOT NULL AS table_exists,
    to_regclass('live.' || view_name) IS NOT NULL AS view_exists
FROM catalog_resources AS pointer
WHERE source_identity = %s
ORDER BY resource_identity
