-- The validators were those of other bytes.
UPDATE cached_datasets SET content_hash = %s, unpacked_hash = %s, validators = NULL
WHERE resource_identity = %s
