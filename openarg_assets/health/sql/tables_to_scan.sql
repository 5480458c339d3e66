-- The live tables whose rows are worth reading. A raw table is written once, so Postgres's counts of
-- the writes to it tell whether it is as it landed, or as it was last read. Those counts can be
-- some seconds late, so the newest small tables are read whatever they say.
WITH tables AS MATERIALIZED (
    SELECT
        resource_identity, schema_name, table_name, source_file_hash, row_count,
        to_regclass(schema_name || '.' || table_name)::oid AS oid,
        row_number() OVER (
            PARTITION BY row_count <= %(small_rows)s ORDER BY updated_at DESC, resource_identity
        ) AS place
    FROM catalog_resources
    WHERE portal = %(portal)s AND table_name IS NOT NULL
)
SELECT
    resource_identity, schema_name, table_name, source_file_hash, row_count,
    counted.writes AS write_counts, known.writes AS known_counts
FROM tables
LEFT JOIN table_scans USING (table_name),
    concat_ws(
        ' ',
        pg_stat_get_tuples_inserted(oid),
        pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid),
        pg_relation_filenode(oid)::bigint - oid::bigint  -- TRUNCATE gives a table a new file
    ) AS counted (writes),
    coalesce(table_scans.write_counts, row_count || ' 0 0') AS known (writes)
WHERE oid IS NOT NULL
    AND (counted.writes <> known.writes OR row_count <= %(small_rows)s AND place <= %(newest)s)
