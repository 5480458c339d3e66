SELECT mart_id, max(request_id), now() - max(requested_at), now() - min(requested_at)
FROM mart_refresh_requests
GROUP BY mart_id
ORDER BY mart_id
