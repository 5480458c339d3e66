-- A harvest downloads a resource that is not ready even though it has not changed.
UPDATE cached_datasets
SET status = 'error', error_category = 'table_missing', error_message = 'its table was dropped'
WHERE resource_identity = %s
