WITH requests AS (
    INSERT INTO mart_refresh_requests (mart_id)
    SELECT mart_id FROM mart_definitions
    WHERE source_portals && ARRAY[split_part(%(source)s, '::', 1), '*']
), released AS (
    DELETE FROM holds WHERE source_identity = %(source)s
)
UPDATE cached_datasets SET table_name = %(table)s, rolled_back_from = %(rolled_back_from)s
WHERE resource_identity = %(source)s
