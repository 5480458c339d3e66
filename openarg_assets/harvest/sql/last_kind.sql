SELECT kind FROM crawls WHERE portal = %s AND url = %s ORDER BY started_at DESC LIMIT 1
