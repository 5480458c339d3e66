UPDATE cached_datasets
SET heavy = true, status = CASE WHEN status = 'landing' THEN 'pending' ELSE status END
WHERE resource_identity = %s
