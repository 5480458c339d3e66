UPDATE cached_datasets SET
    status = 'landing',
    attempt_count = attempt_count + 1,
    reads_begun = CASE WHEN status = 'landing' THEN reads_begun + 1 ELSE 1 END,
    content_hash = %(content_hash)s,
    unpacked_hash = %(unpacked_hash)s,
    validators = %(validators)s::jsonb,
    refused_under = NULL
WHERE resource_identity = %(identity)s
-- The count must outlive this process, not the database server: no need to wait for the disk.
RETURNING set_config('synchronous_commit', 'off', true)
