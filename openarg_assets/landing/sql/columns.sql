-- The columns of each of the named relations that exists, in order.
SELECT relation, attname AS name, format_type(atttypid, atttypmod) AS type
FROM unnest(%s::text[]) WITH ORDINALITY AS wanted (relation, place)
JOIN pg_attribute ON attrelid = to_regclass(relation)
WHERE attnum > 0 AND NOT attisdropped
ORDER BY place, attnum
