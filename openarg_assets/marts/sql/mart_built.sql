-- Record a build and whose rows it read. The marts that read this one become due.
WITH RECURSIVE requests AS (
    INSERT INTO mart_refresh_requests (mart_id)
    SELECT mart_id FROM mart_definitions WHERE %(mart_id)s = ANY (source_marts)
), reached (oid) AS (
    SELECT %(query)s::regclass::oid
    UNION
    SELECT refobjid
    FROM reached
    JOIN pg_rewrite AS rule ON ev_class = reached.oid
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
    WHERE refclassid = 'pg_class'::regclass
), identities AS (
    -- A large union is copied before it is read, so its tables are given by name.
    SELECT unnest(%(identities)s::text[]) AS identity
    UNION
    SELECT substr(comment, length(%(owner_mark)s::text) + 1)
    FROM reached, obj_description(oid, 'pg_class') AS comment
    WHERE starts_with(comment, %(owner_mark)s)
), sources AS (
    SELECT source_identity AS source
    FROM catalog_resources WHERE resource_identity = ANY (ARRAY(TABLE identities))
    UNION
    SELECT unnest(built_from || ('mart.' || mart_id))
    FROM mart_definitions JOIN reached ON oid = to_regclass('mart.' || mart_id)
)
UPDATE mart_definitions
SET refreshed_at = now(), row_count = %(rows)s, report = %(report)s::jsonb,
    built_from = ARRAY(TABLE sources UNION SELECT unnest(built_from) ORDER BY 1)
WHERE mart_id = %(mart_id)s
