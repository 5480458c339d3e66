-- A portal's live tables, with what each should hold.
SELECT
    pointer.resource_identity, pointer.schema_name, pointer.table_name,
    pointer.source_file_hash, pointer.row_count,
    versions.rows_read,
    (SELECT count(*) FROM rows_set_aside WHERE table_name = pointer.table_name) AS rows_set_aside,
    ARRAY(
        SELECT unnest(%(lineage)s::text[])
        EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = class.oid
    ) AS missing_columns,
    EXISTS (SELECT FROM pg_index WHERE indrelid = class.oid AND indisprimary) AS has_key,
    pointer.row_count <= %(always_scanned_rows)s
        OR pointer.updated_at > now() - %(scanned_while_new)s AS worth_scanning
FROM catalog_resources AS pointer
JOIN pg_class AS class
    ON relname = pointer.table_name::name AND relnamespace = to_regnamespace(pointer.schema_name)
LEFT JOIN raw_table_versions AS versions
    ON (versions.schema_name, versions.table_name) = (pointer.schema_name, pointer.table_name)
WHERE pointer.portal = %(portal)s
