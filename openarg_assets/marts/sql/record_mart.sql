-- Record a mart's file. If that changes anything, the mart is due.
WITH changed AS (
    INSERT INTO mart_definitions AS old (mart_id, sql_definition, source_portals, source_marts)
    VALUES (%(mart_id)s, %(sql)s, %(portals)s, %(marts)s)
    ON CONFLICT (mart_id) DO UPDATE
    SET sql_definition = excluded.sql_definition,
        source_portals = excluded.source_portals,
        source_marts = excluded.source_marts,
        status = 'pending',
        error_message = NULL,
        file_problem = NULL
    WHERE old.sql_definition <> excluded.sql_definition
        OR old.status = 'removed' OR old.file_problem IS NOT NULL
    RETURNING mart_id
)
INSERT INTO mart_refresh_requests (mart_id) SELECT mart_id FROM changed
