-- The tables that landed from the same file as one version, read in the same way. Where that file
-- has landed twice, either table serves.
SELECT DISTINCT ON (sibling.resource_identity)
    sibling.resource_identity, sibling.version, sibling.table_name, sibling.row_count,
    sibling.rows_set_aside, sibling.warnings, sibling.columns::text, sibling.source_file_hash,
    sibling.parser_version, sibling.has_final_line_end, view_name,
    to_regclass('raw.' || sibling.table_name) IS NOT NULL AS table_exists
FROM raw_table_versions AS named
JOIN raw_table_versions AS sibling USING (source_file_hash, parser_version)
JOIN catalog_resources AS pointer ON pointer.resource_identity = sibling.resource_identity
WHERE (named.resource_identity, named.version) = (%(identity)s, %(version)s)
    AND pointer.source_identity = %(source)s
ORDER BY sibling.resource_identity, abs(sibling.version - named.version), sibling.version DESC
