-- Every table that these resources have or had, and whether it and its view are really there.
SELECT
    pointer.source_identity, pointer.resource_identity, slug, view_name, last_version,
    pointer.schema_name, pointer.table_name, pointer.row_count, pointer.source_file_hash,
    pointer.parser_version, pointer.columns::text, view_blocked_by,
    pointer.has_final_line_end, upgrade_warning,
    live.version, live.warnings,
    coalesce(
        live.rows_set_aside,
        (SELECT count(*) FROM rows_set_aside WHERE table_name = pointer.table_name)
    ) AS rows_set_aside,
    to_regclass(pointer.schema_name || '.' || pointer.table_name) IS NOT NULL AS table_exists,
    to_regclass('live.' || view_name) IS NOT NULL AS view_exists,
    (
        SELECT rolled_back_from FROM cached_datasets
        WHERE resource_identity = pointer.source_identity
    ) AS rolled_back_from,
    EXISTS (SELECT FROM holds WHERE source_identity = pointer.source_identity) AS has_hold
FROM catalog_resources AS pointer
-- OFFSET 0 keeps this a look-up by index, also while Postgres takes the registry for empty.
LEFT JOIN LATERAL (
    SELECT version, warnings, rows_set_aside FROM raw_table_versions
    WHERE (schema_name, table_name) = (pointer.schema_name, pointer.table_name)
    OFFSET 0
) AS live ON true
WHERE source_identity = ANY (%s::text[])
ORDER BY resource_identity
