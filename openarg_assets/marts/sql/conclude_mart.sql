-- Record how a refresh ended. A failure also fails the marts that read this one, at any distance.
WITH RECURSIVE answered AS (
    DELETE FROM mart_refresh_requests WHERE request_id = ANY (%(answered)s::bigint[])
), failed (mart_id) AS (
    SELECT %(mart_id)s::text WHERE %(error)s::text IS NOT NULL
    UNION
    SELECT reader.mart_id
    FROM mart_definitions AS reader JOIN failed ON failed.mart_id = ANY (reader.source_marts)
), readers AS (
    UPDATE mart_definitions
    SET status = 'failed', error_message = concat('mart ', mart_id, ': ', %(cause)s::text)
    WHERE mart_id IN (TABLE failed) AND mart_id <> %(mart_id)s AND status <> 'failed'
    RETURNING mart_id
), requests AS (
    INSERT INTO mart_refresh_requests (mart_id) TABLE readers
)
UPDATE mart_definitions
SET status = CASE WHEN %(error)s::text IS NULL THEN 'built' ELSE 'failed' END,
    error_message = %(error)s
WHERE mart_id = %(mart_id)s
