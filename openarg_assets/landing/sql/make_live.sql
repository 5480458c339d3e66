-- Move an identity's pointer to a table, and supersede the version that was live.
-- A cache table has a NULL version, and only moves the pointer.
WITH superseded AS (
    UPDATE raw_table_versions SET superseded_at = clock_timestamp()
    WHERE resource_identity = %(identity)s AND version <> %(version)s::integer
        AND superseded_at IS NULL
    RETURNING table_name
), promoted AS (
    UPDATE raw_table_versions SET superseded_at = NULL, held_because = NULL
    WHERE resource_identity = %(identity)s AND version = %(version)s::integer
        AND superseded_at IS NOT NULL
), stale AS (
    -- No ready row may name a superseded table. The resource's own is rewritten by the caller.
    DELETE FROM cached_datasets
    WHERE table_name = ANY (ARRAY(TABLE superseded))
        AND status = 'ready' AND resource_identity <> %(source)s
), drift AS (
    INSERT INTO schema_changes (resource_identity, version, description)
    SELECT %(identity)s, %(version)s::integer, %(changes)s::text WHERE %(changes)s::text <> ''
)
UPDATE catalog_resources
SET schema_name = %(schema)s, table_name = %(table)s, row_count = %(rows)s,
    columns = %(columns)s::jsonb, source_file_hash = %(source_file_hash)s,
    parser_version = %(parser_version)s, has_final_line_end = %(has_final_line_end)s::boolean,
    upgrade_warning = NULL, updated_at = now()
WHERE resource_identity = %(identity)s
