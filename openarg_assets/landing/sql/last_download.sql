SELECT content_hash FROM cached_datasets WHERE resource_identity = %s AND unpacked_hash = %s
