WITH answered AS (
    DELETE FROM mart_refresh_requests WHERE request_id = ANY (%(answered)s::bigint[])
)
UPDATE mart_definitions
SET status = CASE WHEN %(error)s::text IS NULL THEN 'built' ELSE 'failed' END,
    error_message = %(error)s
WHERE mart_id = %(mart_id)s
