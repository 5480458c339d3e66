SELECT
    resource_identity, source_id, title, listed_url, format, validators, content_hash,
    coalesce(
        CASE WHEN refused_under IS NOT NULL THEN refused_under = %(rules)s AND status = 'failed' END,
        (
            SELECT bool_and(
                pointer.source_file_hash = resource.content_hash
                AND pointer.parser_version = %(parser_version)s
                AND pointer.schema_name = %(schema)s
                AND to_regclass(
                    quote_ident(pointer.schema_name) || '.' || quote_ident(pointer.table_name)
                ) IS NOT NULL
                AND to_regclass('live.' || quote_ident(pointer.view_name)) IS NOT NULL
            )
            FROM catalog_resources AS pointer
            WHERE pointer.source_identity = resource.resource_identity
                AND pointer.table_name IS NOT NULL
        ),
        false
    ) AS settled,
    CASE WHEN status = 'landing' THEN reads_begun ELSE 0 END AS unfinished_reads
FROM cached_datasets AS resource
WHERE portal = %(portal)s AND due AND heavy = %(heavy)s
ORDER BY
    unfinished_reads,
    -- Failed ones go last and in any order, so that a few which hang cannot starve the same others.
    CASE WHEN status = 'failed' THEN random() END NULLS FIRST,
    checked_at NULLS FIRST,
    resource_identity
LIMIT %(limit)s
