ALTER TABLE cached_datasets
    ADD unpacked_hash text,  -- of what a zip or gzip held, so that packing it again is no change
    -- The files that `raw promote` took out of service. A download of one is not landed.
    ADD rolled_back_from text[] NOT NULL DEFAULT '{}';

ALTER TABLE raw_table_versions
    ADD held_because text,  -- set on a version that failed its audit and was never live
    ADD warnings jsonb NOT NULL DEFAULT '[]';  -- the notes that need the user's attention

-- schema_name is NULL from now on for an identity that was only ever held, or was removed.
ALTER TABLE catalog_resources
    ADD columns jsonb NOT NULL DEFAULT '[]';  -- of the table that is live, or last was

ALTER TABLE mart_definitions
    ADD file_problem text;  -- why the file cannot be used. sql_definition is then its last good one

-- One row per resource whose newest download is stored but not live.
CREATE TABLE holds (
    source_identity   text PRIMARY KEY,
    resource_identity text COLLATE "C" NOT NULL,  -- with version, the download's first table
    version           integer NOT NULL,
    may_shrink        boolean NOT NULL,  -- the setting under which it was audited
    FOREIGN KEY (resource_identity, version) REFERENCES raw_table_versions ON DELETE CASCADE
);

CREATE VIEW held_versions AS
SELECT
    source_identity, resource_identity, version, held_because, source_file_hash, parser_version,
    may_shrink
FROM holds JOIN raw_table_versions USING (resource_identity, version);

-- How each resource stands: unlisted, skipped, failed, held, ready or pending.
CREATE VIEW resource_states AS
SELECT
    resource.resource_identity, portal, title, due, checked_at,
    CASE
        WHEN status = 'skipped' THEN 'skipped'
        -- Its portal has dropped it, or the portal's filters now leave it out.
        WHEN requested_at IS NULL AND listed_id IS NOT NULL THEN 'unlisted'
        WHEN error_category IS NOT NULL THEN 'failed'
        WHEN held_because IS NOT NULL THEN 'held'
        WHEN status = 'ready' THEN 'ready'
        ELSE 'pending'
    END AS state,
    error_category, error_message, attempt_count,
    held.resource_identity AS held_identity, version AS held_version, held_because
FROM cached_datasets AS resource
LEFT JOIN held_versions AS held ON source_identity = resource.resource_identity;

-- One row per time that a live table's columns changed. It outlasts the versions.
CREATE TABLE schema_changes (
    resource_identity text COLLATE "C" NOT NULL,
    version           integer,
    changed_at        timestamptz NOT NULL DEFAULT now(),
    description       text NOT NULL
);
CREATE INDEX ON schema_changes (changed_at);

-- One row per live table that Postgres had counted writes to when the checks last read its rows.
CREATE TABLE table_scans (
    table_name   text PRIMARY KEY,
    write_counts text NOT NULL  -- '' if the rows were not as they landed
);

-- The headers were kept only as the comments of their columns.
CREATE TEMP TABLE described ON COMMIT DROP AS
SELECT
    schema_name, table_name,
    jsonb_agg(
        jsonb_build_object(
            'name', attname,
            'header', coalesce(col_description(attrelid, attnum), ''),
            'type', CASE
                WHEN typname = 'int8' THEN 'bigint'
                WHEN typname = 'bool' THEN 'boolean'
                WHEN typname IN ('numeric', 'date', 'timestamp', 'timestamptz', 'jsonb') THEN typname
                ELSE 'text'
            END
        )
        ORDER BY attnum
    ) AS columns
FROM (
    SELECT schema_name, table_name FROM raw_table_versions
    UNION
    SELECT schema_name, table_name FROM catalog_resources
) AS tables
JOIN pg_attribute ON attrelid = to_regclass(schema_name || '.' || table_name)
JOIN pg_type ON pg_type.oid = atttypid
WHERE attnum > 0 AND attname NOT IN (
    '_ingest_row_id', '_source_url', '_source_file_hash', '_parser_version', '_collector_version',
    '_ingested_at'
)
GROUP BY schema_name, table_name;

INSERT INTO schema_changes
SELECT
    newer.resource_identity, newer.version, newer.created_at,
    string_agg(CASE
        WHEN old_type IS NULL THEN concat(name, ' was added')
        WHEN new_type IS NULL THEN concat(name, ' was dropped')
        ELSE concat(name, ' went from ', old_type, ' to ', new_type)
    END, ', ' ORDER BY name)
FROM raw_table_versions AS newer
JOIN raw_table_versions AS older
    ON (older.resource_identity, older.version) = (newer.resource_identity, newer.version - 1)
CROSS JOIN LATERAL (
    SELECT name, was.type AS old_type, became.type AS new_type
    FROM jsonb_to_recordset(older.columns) AS was (name text, type text)
    FULL JOIN jsonb_to_recordset(newer.columns) AS became (name text, type text) USING (name)
) AS change
WHERE old_type IS DISTINCT FROM new_type
GROUP BY newer.resource_identity, newer.version;

UPDATE raw_table_versions AS versions SET columns = described.columns
FROM described
WHERE (versions.schema_name, versions.table_name) = (described.schema_name, described.table_name);

-- Where the table has since been dropped from outside, its headers went with it.
UPDATE raw_table_versions SET columns = '[]' WHERE NOT columns -> 0 ? 'header';

UPDATE catalog_resources AS pointer SET columns = described.columns
FROM described
WHERE (pointer.schema_name, pointer.table_name) = (described.schema_name, described.table_name);

-- A sheet or member that has left its file may come back.
UPDATE catalog_resources AS pointer SET columns = versions.columns
FROM raw_table_versions AS versions
WHERE pointer.table_name IS NULL
    AND (versions.resource_identity, version) = (pointer.resource_identity, last_version);
