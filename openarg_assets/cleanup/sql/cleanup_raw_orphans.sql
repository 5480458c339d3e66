-- Every version of a resource that its portal has stopped listing, and of a sheet or member that
-- its resource lost long ago. What was landed by hand is never an orphan.
SELECT
    versions.resource_identity, version, versions.schema_name, versions.table_name, size_bytes,
    source_identity, view_name,
    NULL AS soaks_until
FROM raw_table_versions AS versions
JOIN catalog_resources AS pointer USING (resource_identity)
JOIN cached_datasets AS resource ON resource.resource_identity = pointer.source_identity
WHERE (%(identity)s::text IS NULL OR versions.resource_identity = %(identity)s)
    AND versions.schema_name = 'raw'
    AND NOT resource.landed_by_hand
    AND (
        (
            pointer.table_name IS NULL AND held_because IS NULL
            AND pointer.updated_at < now() - %(missed_days)s * interval '1 day'
        )
        OR (
            SELECT count(*) >= %(missed_crawls)s
                AND max(started_at) - min(started_at) >= %(missed_days)s * interval '1 day'
            FROM crawls
            WHERE crawls.portal = resource.portal
                AND complete AND NOT filtered
                AND started_at > resource.last_seen_at
        )
    )
ORDER BY resource.last_seen_at, versions.resource_identity, version
