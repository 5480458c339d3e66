-- A digest of a portal's live tables. Without versions, a table keeps its name when it changes.
SELECT left(md5(coalesce(
    string_agg(concat_ws(' ', table_name, source_file_hash, parser_version), ' ' ORDER BY table_name),
    ''
)), 16) AS digest
FROM catalog_resources
WHERE portal = %s AND table_name IS NOT NULL
