SELECT
    mart_id, status, source_portals, row_count AS rows, refreshed_at, error_message AS error,
    EXISTS (SELECT FROM mart_refresh_requests WHERE mart_id = definition.mart_id) AS due
FROM mart_definitions AS definition
ORDER BY mart_id
