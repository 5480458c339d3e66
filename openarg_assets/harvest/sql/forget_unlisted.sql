-- What this transaction's crawl did not list is not asked for. Its tables stay.
UPDATE cached_datasets SET requested_at = NULL
WHERE portal = %s AND last_seen_at < now() AND requested_at IS NOT NULL
