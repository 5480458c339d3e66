WITH superseded AS (
    UPDATE raw_table_versions SET superseded_at = clock_timestamp()
    WHERE %(supersede)s AND resource_identity = ANY (%(identities)s) AND superseded_at IS NULL
)
UPDATE catalog_resources SET table_name = NULL, updated_at = now()
WHERE resource_identity = ANY (%(identities)s)
