-- Move a dropped table from the registry to the audit, with whatever referred to it.
WITH dropped AS (
    DELETE FROM raw_table_versions
    WHERE resource_identity = %(resource_identity)s AND version = %(version)s::integer
    RETURNING *
), set_aside AS (
    DELETE FROM rows_set_aside
    WHERE table_name IN (%(table_name)s, %(table_name)s || '/front_matter')
), scans AS (
    DELETE FROM table_scans WHERE table_name = %(table_name)s
), was_live AS (
    SELECT FROM catalog_resources
    WHERE resource_identity = %(resource_identity)s AND table_name = %(table_name)s
), pointers AS (
    -- Its siblings forget their hash too: should the same bytes return, they must land again.
    UPDATE catalog_resources
    SET table_name = nullif(table_name, %(table_name)s), source_file_hash = NULL
    WHERE source_identity = %(source_identity)s AND EXISTS (TABLE was_live)
), resource AS (
    UPDATE cached_datasets
    SET status = 'gone', table_name = NULL
    WHERE resource_identity = %(source_identity)s AND EXISTS (TABLE was_live)
)
INSERT INTO cache_drop_audit (
    table_name, reason, resource_identity, version, row_count, size_bytes, source_url,
    source_file_hash
)
-- A cache table has no version, and is audited without one.
SELECT
    %(schema_name)s || '.' || %(table_name)s, %(reason)s, %(resource_identity)s, %(version)s::integer,
    row_count, %(size_bytes)s, source_url, source_file_hash
FROM (SELECT) AS always LEFT JOIN dropped ON true
