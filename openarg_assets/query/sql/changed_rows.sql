-- The first rows that were added, removed or changed, each with the total of its kind.
WITH gone AS MATERIALIZED (
    SELECT {key} AS key, to_json(rows.*)::text AS old FROM ({old} EXCEPT ALL {new}) AS rows
), come AS MATERIALIZED (
    SELECT {key} AS key, to_json(rows.*)::text AS new FROM ({new} EXCEPT ALL {old}) AS rows
), changes AS (
    SELECT
        CASE WHEN old IS NULL THEN 'added' WHEN new IS NULL THEN 'removed' ELSE 'changed' END
            AS change,
        key, old, new
    FROM gone FULL JOIN come USING (key)
)
SELECT change, total, old, new
FROM (SELECT change, count(*) AS total FROM changes GROUP BY change) AS totals,
    LATERAL (
        SELECT old, new FROM changes WHERE change = totals.change
        ORDER BY key, old, new LIMIT {limit}
    ) AS first
ORDER BY change
