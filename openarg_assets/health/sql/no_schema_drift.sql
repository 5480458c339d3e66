-- Columns that the past week's versions added, dropped or retyped.
SELECT
    newer.resource_identity,
    concat('v', newer.version, ': ', string_agg(CASE
        WHEN change.old_type IS NULL THEN concat(change.name, ' was added')
        WHEN change.new_type IS NULL THEN concat(change.name, ' was dropped')
        ELSE concat(change.name, ' went from ', change.old_type, ' to ', change.new_type)
    END, ', ' ORDER BY change.name)) AS problem
FROM catalog_resources AS pointer
JOIN raw_table_versions AS newer USING (resource_identity)
JOIN raw_table_versions AS older
    ON (older.resource_identity, older.version) = (newer.resource_identity, newer.version - 1)
CROSS JOIN LATERAL (
    SELECT name, was.type AS old_type, became.type AS new_type
    FROM jsonb_to_recordset(older.columns) AS was (name text, type text)
    FULL JOIN jsonb_to_recordset(newer.columns) AS became (name text, type text) USING (name)
    WHERE was.type IS DISTINCT FROM became.type
) AS change
WHERE pointer.portal = %(portal)s AND newer.created_at > now() - interval '7 days'
GROUP BY newer.resource_identity, newer.version
