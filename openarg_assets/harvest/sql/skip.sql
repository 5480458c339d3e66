UPDATE cached_datasets
SET status = 'skipped', error_category = NULL, error_message = %(reason)s,
    refused_under = %(rules)s, requested_at = NULL, attempt_count = 0
WHERE resource_identity = %(identity)s
