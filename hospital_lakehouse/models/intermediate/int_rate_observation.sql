/*
grain = "One row per stated representation of a rate: its dollars, its percentage, its algorithm."
scope = "items"
parent = "stg_payer_rate"
expected_rows = """
SELECT count(standard_charge_dollar) + count(standard_charge_percentage)
    + count(standard_charge_algorithm)
FROM stg_payer_rate"""

[columns]
payer_rate_id = "stg_payer_rate"
charge_group_id = "stg_charge_group"
item_id = "stg_charge_item"
source_position = "stg_payer_rate"
payer_name = "stg_payer_rate"
plan_name = "stg_payer_rate"
methodology = "stg_payer_rate"
rate_kind = "VARCHAR: dollar, percentage or algorithm. With payer_rate_id, the key of the row."
rate_numeric = "DECIMAL(38,10): The dollars or the percentage. Never add up across kinds."
rate_algorithm = "VARCHAR: The algorithm."
eligible_for_comparison = "BOOLEAN: Whether this is a dollar amount that is fit for statistics."
exclusion_reason = "VARCHAR: Why not: not_a_dollar_amount or placeholder_amount."

[contracts.one_representation]
says = "A row holds a positive number or an algorithm, as its kind says, and never both."
holds = """
CASE rate_kind
    WHEN 'algorithm' THEN rate_algorithm IS NOT NULL AND rate_numeric IS NULL
    ELSE rate_numeric IS NOT NULL AND rate_numeric > 0 AND rate_algorithm IS NULL
END"""
*/
WITH representation AS NOT MATERIALIZED (
    SELECT *, 'dollar' AS rate_kind, standard_charge_dollar AS rate_numeric, NULL AS rate_algorithm
    FROM stg_payer_rate WHERE standard_charge_dollar IS NOT NULL
    UNION ALL
    SELECT *, 'percentage', standard_charge_percentage, NULL
    FROM stg_payer_rate WHERE standard_charge_percentage IS NOT NULL
    UNION ALL
    SELECT *, 'algorithm', NULL, standard_charge_algorithm
    FROM stg_payer_rate WHERE standard_charge_algorithm IS NOT NULL
)
SELECT
    payer_rate_id, charge_group_id, item_id, item_ordinal, group_ordinal,
    source_position, payer_name, plan_name, payer_plan_key, spelling_number, methodology,
    rate_kind, rate_numeric, rate_algorithm,
    CASE
        WHEN rate_kind <> 'dollar' THEN 'not_a_dollar_amount'
        WHEN is_placeholder(rate_numeric) THEN 'placeholder_amount'
    END AS exclusion_reason,
    exclusion_reason IS NULL AS eligible_for_comparison
FROM representation
