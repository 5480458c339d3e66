-- Versions beyond the keep_last of their identity that were live most recently. Held versions take
-- none of those places, and are kept only while their download is the newest.
WITH ranked AS (
    SELECT
        resource_identity, version, schema_name, table_name, size_bytes, source_file_hash,
        held_because IS NOT NULL AS is_held,
        superseded_at + %(soak_days)s * interval '1 day' AS soak_ends,
        row_number() OVER (
            PARTITION BY resource_identity, held_because IS NULL
            ORDER BY superseded_at DESC NULLS FIRST, version DESC
        ) AS place
    FROM raw_table_versions
    WHERE %(identity)s::text IS NULL OR resource_identity = %(identity)s
)
SELECT
    resource_identity, version, ranked.schema_name, ranked.table_name, size_bytes,
    source_identity, view_name,
    CASE WHEN soak_ends > now() THEN soak_ends END AS soaks_until
FROM ranked
JOIN catalog_resources AS pointer USING (resource_identity)
WHERE soak_ends IS NOT NULL AND ranked.schema_name = 'raw'
    AND CASE
        WHEN is_held THEN NOT EXISTS (
            SELECT FROM held_versions AS held
            WHERE held.source_identity = pointer.source_identity
                AND held.source_file_hash = ranked.source_file_hash
        )
        ELSE place > %(keep_last)s
    END
ORDER BY resource_identity, version
