-- Record a file that cannot be used. Its last good SQL stays, to go on protecting its sources. The
-- mart is due, so that a refresh reports the failure.
WITH changed AS (
    INSERT INTO mart_definitions AS old (
        mart_id, sql_definition, source_portals, status, error_message, file_problem
    )
    VALUES (%(mart_id)s, '', '{}', 'failed', %(error)s, %(problem)s)
    ON CONFLICT (mart_id) DO UPDATE
    SET status = 'failed', error_message = %(error)s, file_problem = %(problem)s
    WHERE old.file_problem IS DISTINCT FROM %(problem)s OR old.status = 'removed'
    RETURNING mart_id
)
INSERT INTO mart_refresh_requests (mart_id) SELECT mart_id FROM changed
