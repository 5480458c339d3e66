-- Superseded versions beyond the newest keep_last of their identity.
WITH ranked AS (
    SELECT
        resource_identity, version, schema_name, table_name, size_bytes,
        superseded_at + %(soak_days)s * interval '1 day' AS soak_ends,
        row_number() OVER (PARTITION BY resource_identity ORDER BY version DESC) AS place
    FROM raw_table_versions
    WHERE %(identity)s::text IS NULL OR resource_identity = %(identity)s
)
SELECT
    resource_identity, version, ranked.schema_name, ranked.table_name, size_bytes,
    source_identity, view_name,
    CASE WHEN soak_ends > now() THEN soak_ends END AS soaks_until
FROM ranked
JOIN catalog_resources USING (resource_identity)
WHERE place > %(keep_last)s AND soak_ends IS NOT NULL AND ranked.schema_name = 'raw'
ORDER BY resource_identity, version
