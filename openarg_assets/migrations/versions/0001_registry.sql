CREATE SCHEMA IF NOT EXISTS raw;
CREATE SCHEMA IF NOT EXISTS live;
CREATE SCHEMA IF NOT EXISTS mart;

-- One row per resource: a file that a portal lists, or that was landed by hand.
CREATE TABLE cached_datasets (
    resource_identity text PRIMARY KEY,  -- portal::source_id
    portal            text NOT NULL,
    source_id         text NOT NULL,
    title             text NOT NULL DEFAULT '',
    source_url        text,
    status            text NOT NULL DEFAULT 'pending',  -- 'ready' once its newest bytes have landed
    error_category    text,
    error_message     text,
    attempt_count     integer NOT NULL DEFAULT 0,  -- since the last success
    table_name        text,  -- its first table; catalog_resources has them all
    landed_by_hand    boolean NOT NULL DEFAULT false,
    last_seen_at      timestamptz NOT NULL DEFAULT now(),  -- in its portal's catalog
    checked_at        timestamptz,  -- when its bytes were last landed or found unchanged
    failed_at         timestamptz,

    -- How its portal lists it. listed_id differs from source_id once the portal has renumbered it.
    listed_id         text,
    listed_url        text,
    format            text NOT NULL DEFAULT '',
    dataset_title     text NOT NULL DEFAULT '',
    description       text NOT NULL DEFAULT '',

    -- The harvest's queue.
    requested_at      timestamptz,
    due               boolean GENERATED ALWAYS AS (
        coalesce(requested_at > greatest(checked_at, failed_at, '-infinity'), false)
    ) STORED,
    heavy             boolean NOT NULL DEFAULT false,

    -- The bytes last downloaded.
    content_hash      text,
    validators        jsonb,  -- for a conditional GET
    reads_begun       integer NOT NULL DEFAULT 0,  -- in a row, while status stayed 'landing'
    refused_under     text  -- a digest of the parser and limits that refused them
);
CREATE INDEX ON cached_datasets (portal, heavy) WHERE due;
CREATE INDEX ON cached_datasets (portal);
CREATE INDEX ON cached_datasets (table_name);

-- One row per reading of a portal's catalog.
CREATE TABLE crawls (
    crawl_id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    portal         text NOT NULL,
    started_at     timestamptz NOT NULL DEFAULT now(),
    finished_at    timestamptz,
    complete       boolean NOT NULL DEFAULT false,  -- read to the catalog's end
    filtered       boolean NOT NULL DEFAULT false,  -- a filter or a limit was set
    resource_count integer,
    url            text,
    kind           text,  -- ckan, dkan or dcat
    problem        text  -- why the catalog broke off
);
CREATE INDEX ON crawls (portal, started_at);

-- One row per table that a resource has ever held (itself, a sheet or a member): the pointer to
-- what is live. It outlasts the tables, so that a name is kept and no version number is reused.
CREATE TABLE catalog_resources (
    resource_identity text COLLATE "C" PRIMARY KEY,  -- portal::source_id[::sheet or member]
    source_identity   text NOT NULL,  -- its row in cached_datasets
    portal            text NOT NULL,
    slug              text NOT NULL,
    view_name         text NOT NULL,  -- in schema live
    last_version      integer NOT NULL,
    schema_name       text CHECK (schema_name IN ('raw', 'public')),
    table_name        text,  -- NULL once the sheet or the resource is gone
    row_count         bigint,
    source_file_hash  text,
    parser_version    text,
    view_blocked_by   text[],  -- what keeps the view from following the pointer
    updated_at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON catalog_resources (source_identity);
CREATE INDEX ON catalog_resources (portal) WHERE view_blocked_by IS NOT NULL;

-- One row per table in schema raw.
CREATE TABLE raw_table_versions (
    resource_identity text COLLATE "C" NOT NULL,
    version           integer NOT NULL,
    schema_name       text NOT NULL DEFAULT 'raw' CHECK (schema_name = 'raw'),
    table_name        text NOT NULL,
    row_count         bigint,
    size_bytes        bigint,
    source_url        text,
    source_file_hash  text,
    parser_version    text,
    collector_version text,
    created_at        timestamptz NOT NULL DEFAULT now(),
    superseded_at     timestamptz,
    rows_read         bigint,  -- row_count + rows_set_aside
    rows_set_aside    bigint NOT NULL DEFAULT 0,
    columns           jsonb NOT NULL DEFAULT '[]',  -- [{"name": ..., "type": ...}], without lineage
    notes             jsonb NOT NULL DEFAULT '[]',  -- what the reader skipped or left as text
    PRIMARY KEY (resource_identity, version),
    UNIQUE (schema_name, table_name)
);

-- One row per source row that did not fit its table.
CREATE TABLE rows_set_aside (
    resource_identity text COLLATE "C" NOT NULL,
    table_name        text NOT NULL,
    line              bigint NOT NULL,
    reason            text NOT NULL,
    cells             jsonb NOT NULL  -- an array of strings
);
CREATE INDEX ON rows_set_aside (table_name);

-- One row per mart file.
CREATE TABLE mart_definitions (
    mart_id        text PRIMARY KEY,
    sql_definition text NOT NULL,
    source_portals text[] NOT NULL,  -- '*' stands for every portal
    source_marts   text[] NOT NULL DEFAULT '{}',
    status         text NOT NULL DEFAULT 'pending',  -- then 'built', 'failed' or 'removed'
    error_message  text,
    refreshed_at   timestamptz,  -- this and the rest describe the last good build
    row_count      bigint,
    report         jsonb
);

-- One row per change that a mart has yet to take in. Landings only append, so they never wait for
-- each other or for a refresh, which removes just the rows that it saw before it began.
CREATE TABLE mart_refresh_requests (
    request_id   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    mart_id      text NOT NULL,
    requested_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- One row per table that clean-up dropped.
CREATE TABLE cache_drop_audit (
    dropped_at        timestamptz NOT NULL DEFAULT now(),
    table_name        text NOT NULL,  -- qualified
    reason            text NOT NULL,
    resource_identity text NOT NULL,
    version           integer,
    row_count         bigint,
    size_bytes        bigint,
    source_url        text,
    source_file_hash  text,
    dropped_by        text NOT NULL DEFAULT current_user
);
