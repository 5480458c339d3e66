-- It shares a transaction, and so its now(), with the last_seen_at of the resources it listed.
INSERT INTO crawls (portal, url, kind, finished_at, complete, filtered, resource_count, problem)
VALUES (
    %(portal)s, %(url)s, %(kind)s, clock_timestamp(),
    %(complete)s, %(filtered)s, %(resource_count)s, %(problem)s
)
