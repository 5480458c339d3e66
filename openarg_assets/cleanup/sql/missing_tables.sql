-- Ready resources that point to a table which does not exist.
SELECT DISTINCT source_identity
FROM catalog_resources AS pointer
JOIN cached_datasets AS resource ON resource.resource_identity = pointer.source_identity
WHERE (%(source)s::text IS NULL OR source_identity = %(source)s)
    AND resource.status = 'ready'
    AND pointer.table_name IS NOT NULL
    AND to_regclass(pointer.schema_name || '.' || pointer.table_name) IS NULL
ORDER BY source_identity
