-- Postgres stores a constant default of an added column once for the table, not once per row.
-- The key is built last, in one sort.
BEGIN
    ALTER TABLE {table}
        ADD COLUMN _source_url text NOT NULL DEFAULT {source_url},
        ADD COLUMN _source_file_hash text NOT NULL DEFAULT {source_file_hash},
        ADD COLUMN _parser_version text NOT NULL DEFAULT {parser_version},
        ADD COLUMN _collector_version text NOT NULL DEFAULT {collector_version},
        ADD COLUMN _ingested_at timestamptz NOT NULL DEFAULT now(),
        ADD PRIMARY KEY (_ingest_row_id);
    PERFORM setval(pg_get_serial_sequence({name}, '_ingest_row_id'), {next_id}, false);
END
