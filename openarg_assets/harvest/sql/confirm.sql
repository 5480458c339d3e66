-- The bytes have not changed, so the verdict on them stands: live, refused or skipped.
UPDATE cached_datasets SET
    validators = coalesce(%(validators)s::jsonb, validators),
    status = CASE WHEN refused_under IS NULL THEN 'ready' ELSE status END,
    attempt_count = CASE
        WHEN refused_under IS NOT NULL AND status = 'failed' THEN attempt_count + 1 ELSE 0
    END,
    error_category = CASE WHEN refused_under IS NOT NULL THEN error_category END,
    error_message = CASE WHEN refused_under IS NOT NULL THEN error_message END,
    checked_at = CASE WHEN refused_under IS NULL THEN now() ELSE checked_at END,
    failed_at = CASE WHEN refused_under IS NULL THEN failed_at ELSE now() END
WHERE resource_identity = %(identity)s
-- Were this lost in a crash of the server, the resource would only be asked about once more.
RETURNING set_config('synchronous_commit', 'off', true)
