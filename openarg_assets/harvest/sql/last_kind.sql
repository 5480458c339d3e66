SELECT kind FROM crawls
WHERE portal = %s AND url = %s AND kind IS NOT NULL
ORDER BY started_at DESC LIMIT 1
