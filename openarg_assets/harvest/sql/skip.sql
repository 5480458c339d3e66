UPDATE cached_datasets
SET status = 'skipped', error_category = NULL, error_message = %s, refused_under = NULL,
    requested_at = NULL, attempt_count = 0
WHERE resource_identity = %s
