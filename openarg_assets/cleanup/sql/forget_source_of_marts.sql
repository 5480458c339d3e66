UPDATE mart_definitions
SET built_from = ARRAY(
    SELECT source FROM unnest(built_from) AS source
    WHERE %(target)s NOT IN (source, split_part(source, '::', 1))
)
