-- Record a table that is not live yet. A cache table has a NULL version, and only gets a pointer.
WITH new_version AS (
    INSERT INTO raw_table_versions (
        resource_identity, version, table_name, row_count, size_bytes, created_at,
        source_url, source_file_hash, parser_version, collector_version,
        rows_read, rows_set_aside, columns, notes, warnings, dialect, has_final_line_end
    )
    SELECT
        %(identity)s, %(version)s::integer, %(table)s::text, %(rows)s::bigint,
        pg_total_relation_size('raw.' || %(table)s::text), clock_timestamp(),
        %(source_url)s, %(source_file_hash)s, %(parser_version)s, %(collector_version)s,
        %(rows_read)s::bigint, %(set_aside)s::bigint, %(columns)s::jsonb, %(notes)s::jsonb,
        %(warnings)s::jsonb, %(dialect)s::jsonb, %(has_final_line_end)s::boolean
    WHERE %(version)s::integer IS NOT NULL
)
INSERT INTO catalog_resources AS old (
    resource_identity, source_identity, portal, slug, view_name, last_version
)
VALUES (%(identity)s, %(source)s, %(portal)s, %(slug)s, %(view)s, coalesce(%(version)s::integer, 0))
ON CONFLICT (resource_identity) DO UPDATE
SET last_version = greatest(old.last_version, excluded.last_version)
