-- Only a live version has no superseded_at, so a held one is superseded from the start.
WITH held AS (
    UPDATE raw_table_versions SET held_because = %(reason)s, superseded_at = created_at
    WHERE schema_name = 'raw' AND table_name = ANY (%(tables)s)
)
INSERT INTO holds (source_identity, resource_identity, version, max_rows_lost)
VALUES (%(source)s, %(identity)s, %(version)s, %(max_rows_lost)s)
ON CONFLICT (source_identity) DO UPDATE
SET resource_identity = excluded.resource_identity, version = excluded.version,
    max_rows_lost = excluded.max_rows_lost
