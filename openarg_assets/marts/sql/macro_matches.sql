-- What a macro names: live tables, tables that are gone, and resources that never landed.
WITH last_crawl AS (
    SELECT portal, max(started_at) AS started_at
    FROM crawls WHERE complete AND NOT filtered GROUP BY portal
)
SELECT
    pointer.resource_identity AS identity,
    pointer.schema_name,
    pointer.table_name,
    coalesce(nullif(resource.title, ''), resource.source_id) AS title,
    CASE
        WHEN pointer.table_name IS NULL THEN 'it is no longer published'
        WHEN to_regclass(pointer.schema_name || '.' || pointer.table_name) IS NULL
            THEN 'its table is missing'
    END AS left_out_because,
    CASE
        WHEN resource.error_category IS NOT NULL
            THEN 'its last landing failed (' || resource.error_category || ')'
        WHEN EXISTS (SELECT FROM holds WHERE source_identity = pointer.source_identity)
            THEN 'its newest version is held'
        WHEN resource.last_seen_at < last_crawl.started_at AND NOT resource.landed_by_hand
            THEN 'its portal no longer lists it'
    END AS stale_because
FROM catalog_resources AS pointer
LEFT JOIN cached_datasets AS resource ON resource.resource_identity = pointer.source_identity
LEFT JOIN last_crawl ON last_crawl.portal = pointer.portal
WHERE (pointer.resource_identity LIKE %(like)s OR pointer.source_identity = ANY (%(resources)s::text[]))
    AND pointer.schema_name IS NOT NULL

UNION ALL

SELECT
    resource_identity, NULL, NULL, NULL,
    'it has not landed (' || coalesce(error_category, status) || ')', NULL
FROM cached_datasets AS resource
-- The second form is how a pattern names the sheets or members of this resource.
WHERE (
        resource_identity LIKE %(like)s OR resource_identity || '::' LIKE %(like)s
        OR resource_identity = ANY (%(resources)s::text[])
    )
    AND status <> 'skipped'
    AND NOT EXISTS (
        SELECT FROM catalog_resources
        WHERE source_identity = resource.resource_identity AND schema_name IS NOT NULL
    )

ORDER BY identity
