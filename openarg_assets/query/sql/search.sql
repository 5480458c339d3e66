-- Live tables that mention every word, whatever its case and accents. Titles count most.
WITH words AS (
    SELECT lower(regexp_replace(word, '[\u0300-\u036f]', '', 'g')) AS word
    FROM unnest(%(words)s::text[]) AS word
), tables AS MATERIALIZED (
    SELECT
        pointer.resource_identity, title, dataset_title, view_name, pointer.row_count,
        lower(regexp_replace(
            normalize(concat_ws(' ', title, dataset_title), NFKD), '[\u0300-\u036f]', '', 'g'
        )) AS titles,
        lower(regexp_replace(
            normalize(
                concat_ws(
                    ' ', pointer.resource_identity, description,
                    jsonb_path_query_array(versions.columns, '$[*].name')
                ),
                NFKD
            ),
            '[\u0300-\u036f]', '', 'g'
        )) AS rest
    FROM catalog_resources AS pointer
    JOIN cached_datasets AS resource ON resource.resource_identity = pointer.source_identity
    LEFT JOIN raw_table_versions AS versions
        ON (versions.schema_name, versions.table_name) = (pointer.schema_name, pointer.table_name)
    WHERE pointer.table_name IS NOT NULL
)
SELECT
    resource_identity AS identity, title, dataset_title, 'live.' || view_name AS view,
    row_count AS rows
FROM tables
WHERE NOT EXISTS (SELECT FROM words WHERE strpos(titles || ' ' || rest, word) = 0)
ORDER BY (SELECT count(*) FROM words WHERE strpos(titles, word) > 0) DESC, resource_identity
LIMIT %(limit)s
