SELECT
    resource_identity AS identity, source_id, title, listed_url AS url, format, validators,
    content_hash, unpacked_hash, table_name IS NOT NULL AS has_landed,
    dataset_names || dataset_title AS dataset, status, error_category, error_message, refused_under,
    CASE WHEN status = 'landing' THEN reads_begun ELSE 0 END AS unfinished_reads
FROM cached_datasets
WHERE portal = %(portal)s AND due AND heavy = %(heavy)s
ORDER BY
    unfinished_reads,
    -- Failed ones go last and in any order, so that a few which hang cannot starve the same others.
    CASE WHEN status = 'failed' THEN random() END NULLS FIRST,
    checked_at NULLS FIRST,
    resource_identity
LIMIT %(limit)s
