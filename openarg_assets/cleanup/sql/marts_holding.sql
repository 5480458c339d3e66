-- The marts that have held rows of a resource, a portal or another mart.
SELECT DISTINCT mart_id
FROM mart_definitions, unnest(built_from) AS source
WHERE %s IN (source, split_part(source, '::', 1))
ORDER BY mart_id
