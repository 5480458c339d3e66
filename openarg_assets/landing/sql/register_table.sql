-- Supersede an identity's live version, record the new one and move the pointer.
-- A cache table has a NULL version, and only moves the pointer.
WITH superseded AS (
    UPDATE raw_table_versions SET superseded_at = clock_timestamp()
    WHERE resource_identity = %(identity)s AND version < %(version)s::integer
        AND superseded_at IS NULL
    RETURNING table_name
), stale AS (
    -- No ready row may name a superseded table. The resource's own is rewritten by mark_ready.
    DELETE FROM cached_datasets
    WHERE table_name = ANY (ARRAY(TABLE superseded))
        AND status = 'ready' AND resource_identity <> %(source)s
), new_version AS (
    INSERT INTO raw_table_versions (
        resource_identity, version, table_name, row_count, size_bytes, created_at,
        source_url, source_file_hash, parser_version, collector_version,
        rows_read, rows_set_aside, columns, notes
    )
    SELECT
        %(identity)s, %(version)s::integer, %(table)s::text, %(rows)s::bigint,
        pg_total_relation_size('raw.' || %(table)s::text), clock_timestamp(),
        %(source_url)s, %(source_file_hash)s, %(parser_version)s, %(collector_version)s,
        %(rows_read)s::bigint, %(set_aside)s::bigint, %(columns)s::jsonb, %(notes)s::jsonb
    WHERE %(version)s::integer IS NOT NULL
)
INSERT INTO catalog_resources AS old (
    resource_identity, source_identity, portal, slug, view_name, last_version,
    schema_name, table_name, row_count, source_file_hash, parser_version
)
VALUES (
    %(identity)s, %(source)s, %(portal)s, %(slug)s, %(view)s, coalesce(%(version)s::integer, 0),
    %(schema)s, %(table)s::text, %(rows)s::bigint, %(source_file_hash)s, %(parser_version)s
)
ON CONFLICT (resource_identity) DO UPDATE
SET last_version = greatest(old.last_version, excluded.last_version),
    schema_name = excluded.schema_name,
    table_name = excluded.table_name,
    row_count = excluded.row_count,
    source_file_hash = excluded.source_file_hash,
    parser_version = excluded.parser_version,
    updated_at = now()
