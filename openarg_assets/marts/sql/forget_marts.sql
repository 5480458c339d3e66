-- The row stays, as the proof that the mart's table is ours should its file come back.
WITH removed AS (
    UPDATE mart_definitions SET status = 'removed', source_portals = '{}', source_marts = '{}'
    WHERE mart_id <> ALL (%(kept)s::text[]) AND status <> 'removed'
)
DELETE FROM mart_refresh_requests WHERE mart_id <> ALL (%(kept)s::text[])
