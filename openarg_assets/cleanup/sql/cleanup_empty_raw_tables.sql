-- Large tables without rows. The count is the registry's, never the planner's estimate, which can
-- be zero for a table of millions.
WITH empty AS MATERIALIZED (
    SELECT * FROM raw_table_versions AS versions
    WHERE (%(identity)s::text IS NULL OR resource_identity = %(identity)s)
        AND schema_name = 'raw' AND coalesce(row_count, 0) = 0 AND held_because IS NULL
        AND created_at < now() - %(min_age_hours)s * interval '1 hour'
        AND (
            superseded_at IS NOT NULL
            OR EXISTS (
                SELECT FROM raw_table_versions AS newer
                WHERE newer.resource_identity = versions.resource_identity
                    AND newer.version > versions.version AND newer.row_count > 0
            )
        )
)
SELECT
    resource_identity, version, empty.schema_name, empty.table_name, on_disk AS size_bytes,
    source_identity, view_name,
    NULL AS soaks_until
FROM empty
JOIN catalog_resources USING (resource_identity),
    pg_total_relation_size(to_regclass('raw.' || empty.table_name)) AS on_disk
WHERE on_disk > %(min_size_mb)s::numeric * 1024 * 1024
ORDER BY on_disk DESC
