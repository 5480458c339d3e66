-- The versions of one table, or of all the tables of a resource.
SELECT
    resource_identity, version, versions.table_name, versions.row_count, versions.columns::text,
    versions.source_file_hash, versions.parser_version, held_because,
    versions.table_name = pointer.table_name AS is_live
FROM catalog_resources AS pointer
JOIN raw_table_versions AS versions USING (resource_identity)
WHERE pointer.resource_identity = %(identity)s OR source_identity = %(identity)s
ORDER BY resource_identity, version
