-- Rows with a modifier and no code: one definition for each modifier and setting, and one mapping
-- for each of its payers and plans. What their charge cells hold is an adjustment, never a price.

CREATE TEMP TABLE csv_definition_row AS
SELECT *, dense_rank() OVER (ORDER BY first_position) - 1 AS modifier_ordinal
FROM (
    SELECT *, min(source_position) OVER (PARTITION BY canonical_modifier(code), lower(setting))
        AS first_position
    FROM (SELECT *, array_to_string(modifier_codes, '|') AS code FROM csv_row));

CREATE TEMP VIEW stated_modifier AS
SELECT
    min(source_position) AS source_position,
    modifier_ordinal,
    min(code) AS code,
    each_once(description) AS description,
    min(setting) AS setting,
    min(malformed) AS malformed
FROM csv_definition_row
GROUP BY modifier_ordinal;

CREATE TEMP VIEW stated_modifier_payer AS
WITH entry AS (
    SELECT
        modifier_ordinal, source_position, block,
        payer_name, plan_name,
        coalesce(additional_payer_notes, additional_generic_notes) AS description,
        nullif(concat_ws('; ',
            standard_charge_dollar,
            rtrim(standard_charge_percentage, '% ') || '%',
            standard_charge_algorithm), '') AS adjustment
    FROM csv_definition_row LEFT JOIN csv_rate USING (source_position)
    WHERE block IS NOT NULL OR additional_generic_notes IS NOT NULL
)
SELECT
    min(source_position) AS source_position,
    modifier_ordinal,
    row_number() OVER (PARTITION BY modifier_ordinal ORDER BY min((source_position, block))) - 1
        AS mapping_ordinal,
    payer_name,
    plan_name,
    each_once(description) AS description,
    each_once(adjustment) AS adjustment,
    NULL::VARCHAR AS malformed
FROM entry
GROUP BY modifier_ordinal, payer_name, plan_name;
