SELECT
    mart_id,
    max(request_id) AS last_request,
    now() - max(requested_at) AS quiet_for,
    now() - min(requested_at) AS waited
FROM mart_refresh_requests
GROUP BY mart_id
ORDER BY mart_id
