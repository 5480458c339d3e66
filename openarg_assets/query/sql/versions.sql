-- The registered versions, and the cache tables that are live in their place.
WITH tables AS (
    SELECT
        resource_identity, version, schema_name, table_name, row_count, rows_set_aside, size_bytes,
        created_at, superseded_at, source_url, source_file_hash, notes, warnings, held_because,
        dialect
    FROM raw_table_versions
    UNION ALL
    SELECT
        resource_identity, NULL, schema_name, table_name, row_count, NULL, NULL,
        updated_at, NULL, NULL, source_file_hash, '[]', '[]', NULL, NULL
    FROM catalog_resources
    WHERE schema_name <> 'raw' AND table_name IS NOT NULL
)
SELECT
    resource_identity AS identity,
    version,
    tables.schema_name || '.' || tables.table_name AS table,
    is_live AS live,
    CASE WHEN is_live THEN 'live.' || view_name END AS view,
    CASE WHEN is_live THEN view_blocked_by END AS view_blocked_by,
    tables.row_count AS rows,
    rows_set_aside, size_bytes, created_at, superseded_at, source_url, tables.source_file_hash,
    notes, warnings, held_because, dialect
FROM tables
JOIN catalog_resources AS pointer USING (resource_identity),
    LATERAL (SELECT pointer.table_name IS NOT DISTINCT FROM tables.table_name) AS state (is_live)
WHERE (%(prefix)s = '' OR starts_with(resource_identity || '::', rtrim(%(prefix)s, ':') || '::'))
    AND (is_live OR NOT %(live_only)s)
ORDER BY resource_identity, version
