-- A mart's last good build, and the requests that a refresh beginning now will answer.
SELECT
    status, error_message, row_count, report, refreshed_at,
    refreshed_at IS NOT NULL AND to_regclass('mart.' || mart_id) IS NOT NULL AS is_built,
    ARRAY(SELECT request_id FROM mart_refresh_requests WHERE mart_id = %(mart_id)s) AS requests,
    (
        SELECT min(mart_id) FROM mart_definitions
        WHERE mart_id = ANY (mart.source_marts) AND status = 'failed'
    ) AS failed_source
FROM mart_definitions AS mart
WHERE mart_id = %(mart_id)s
