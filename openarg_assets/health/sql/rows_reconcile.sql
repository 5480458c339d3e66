SELECT
    resource_identity,
    format('%%s rows were read, but %%s landed and %%s are set aside', rows_read, row_count, kept)
        AS problem
FROM raw_table_versions
LEFT JOIN (
    SELECT table_name, count(*) FROM rows_set_aside
    WHERE starts_with(resource_identity, %(portal)s || '::')
    GROUP BY table_name
) AS set_aside USING (table_name),
    coalesce(set_aside.count, 0) AS kept
WHERE starts_with(resource_identity, %(portal)s || '::') AND superseded_at IS NULL
    AND rows_read <> row_count + kept
