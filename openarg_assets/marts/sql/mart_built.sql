-- Record a build, which makes the marts that read this one due.
WITH requests AS (
    INSERT INTO mart_refresh_requests (mart_id)
    SELECT mart_id FROM mart_definitions WHERE %(mart_id)s = ANY (source_marts)
)
UPDATE mart_definitions
SET refreshed_at = now(), row_count = %(rows)s, report = %(report)s::jsonb
WHERE mart_id = %(mart_id)s
