-- A mart's last good build, and the requests that a refresh beginning now will answer.
SELECT
    row_count, report, refreshed_at, requests,
    status = 'built' AND requests = '{}' AND to_regclass('mart.' || mart_id) IS NOT NULL
        AS is_current
FROM
    mart_definitions,
    LATERAL (
        SELECT ARRAY(SELECT request_id FROM mart_refresh_requests WHERE mart_id = %(mart_id)s)
    ) AS queue (requests)
WHERE mart_id = %(mart_id)s
