UPDATE cached_datasets SET
    status = 'failed',
    error_category = %(category)s,
    error_message = %(message)s,
    attempt_count = attempt_count + %(attempts)s,
    refused_under = %(rules)s,
    failed_at = now()
WHERE resource_identity = %(identity)s
