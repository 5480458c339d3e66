-- A portal's live tables, most recently changed first.
SELECT
    'live.' || view_name AS view, title, pointer.resource_identity AS identity,
    pointer.row_count AS rows,
    (
        SELECT version FROM raw_table_versions
        WHERE (schema_name, table_name) = (pointer.schema_name, pointer.table_name)
    ) AS version,
    (
        SELECT count(*) FROM raw_table_versions WHERE resource_identity = pointer.resource_identity
    ) AS stored_versions
FROM catalog_resources AS pointer
JOIN cached_datasets AS resource ON resource.resource_identity = source_identity
WHERE pointer.portal = %(portal)s AND pointer.table_name IS NOT NULL
ORDER BY updated_at DESC, identity
