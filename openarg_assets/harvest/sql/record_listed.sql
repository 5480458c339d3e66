-- Record what a crawl listed, and make the selected resources due.
WITH listed AS (
    SELECT * FROM json_to_recordset(%(rows)s::json) AS listed (
        resource_identity text, source_id text, listed_id text, url text, title text, format text,
        dataset_title text, dataset_names text[], description text, selected boolean,
        skipped_because text
    )
),
unfinished AS (
    SELECT EXISTS (SELECT FROM cached_datasets WHERE portal = %(portal)s AND due) AS resuming
)
INSERT INTO cached_datasets AS known (
    resource_identity, portal, source_id, listed_id, listed_url, source_url, title, format,
    dataset_title, dataset_names, description, status, error_message, requested_at
)
SELECT
    resource_identity, %(portal)s, source_id, listed_id, url, url, title, format,
    dataset_title, dataset_names, description,
    CASE WHEN skipped_because IS NULL THEN 'pending' ELSE 'skipped' END,
    skipped_because,
    CASE WHEN selected THEN now() END
FROM listed
ON CONFLICT (resource_identity) DO UPDATE SET
    listed_id = excluded.listed_id,
    listed_url = excluded.listed_url,
    title = excluded.title,
    format = excluded.format,
    dataset_title = excluded.dataset_title,
    dataset_names = excluded.dataset_names,
    description = excluded.description,
    last_seen_at = now(),
    -- The crawl decides what is skipped, but for a file that was skipped for its content.
    (status, error_message) = (
        SELECT
            CASE WHEN crawl_decides THEN excluded.status ELSE known.status END,
            CASE WHEN crawl_decides THEN excluded.error_message ELSE known.error_message END
        FROM coalesce(
            excluded.status = 'skipped' OR known.status = 'skipped' AND known.refused_under IS NULL
        ) AS crawl_decides
    ),
    refused_under = CASE
        WHEN NOT %(retry)s AND excluded.status <> 'skipped' THEN known.refused_under
    END,
    heavy = known.heavy AND known.due,
    requested_at = CASE
        WHEN excluded.requested_at IS NULL THEN NULL
        -- On resuming, a file that was just done is asked about again only if asking is cheap.
        WHEN (SELECT resuming FROM unfinished)
            AND known.status = 'ready'
            AND known.requested_at > now() - interval '6 hours'
            AND known.listed_url = excluded.listed_url
            AND coalesce(known.validators ->> 'etag', known.validators ->> 'last_modified') IS NULL
            THEN known.requested_at
        ELSE now()
    END
