/*
grain = "One row per stated dollar amount, with all that is needed to read it."
scope = "items"
expected_rows = "SELECT count(standard_charge_dollar) FROM stg_payer_rate"

[columns]
description = "stg_charge_item"
codes_json = "VARCHAR: All of the item's codes in the published order, as JSON: code and type."
payer_name = "stg_payer_rate"
plan_name = "stg_payer_rate"
dollar_amount = "DECIMAL(38,10): The negotiated charge in dollars."
comparison_segment = "VARCHAR: The methodology, or NULL where none is stated. Amounts of different segments do not compare."
eligible_for_comparison = "BOOLEAN: False for a placeholder: a cent or less, or nine 9s."
setting = "stg_charge_group"
billing_class = "stg_charge_group"
modifier_context_json = "VARCHAR: The group's modifiers as JSON, each resolved for this payer and plan."
gross_charge = "DECIMAL(38,10): The chargemaster price, only where it is in the rate's own charge group."
discounted_cash = "DECIMAL(38,10): The cash price, only where it is in the rate's own charge group, which at many hospitals it is not. To set cash against insurance, use hospital.cash_comparison."
drug_unit = "stg_charge_item"
drug_type = "stg_charge_item"
payer_rate_id = "stg_payer_rate"
charge_group_id = "stg_charge_group"
item_id = "stg_charge_item"
source_position = "stg_payer_rate"

[contracts.only_stated_dollars]
says = "The amounts are the rates' stated dollars."
spans_batches = true
breaches = """
SELECT *
FROM (SELECT count(dollar_amount) AS amounts, sum(dollar_amount) AS total
      FROM mart_segmented_dollar_rate) AS mart,
    (SELECT count(standard_charge_dollar) AS amounts, sum(standard_charge_dollar) AS total
     FROM stg_payer_rate) AS staged
WHERE mart.amounts <> staged.amounts OR mart.total IS DISTINCT FROM staged.total"""
*/
WITH dollar AS NOT MATERIALIZED (
    SELECT * FROM int_rate_observation WHERE rate_kind = 'dollar'
),
item_codes AS (
    -- Sorting each short list takes far less memory than an ordered aggregate.
    SELECT item_ordinal, list_sort(list((code_ordinal, code, code_type))) AS codes
    FROM stg_charge_code
    GROUP BY item_ordinal
),
-- Groups with the same modifiers and setting resolve alike, so one of them speaks for all.
modified AS MATERIALIZED (
    SELECT item_ordinal, group_ordinal, charge_group_id,
        dense_rank() OVER (ORDER BY modifier_codes, setting) AS modifier_set
    FROM stg_charge_group
    WHERE len(modifier_codes) > 0
),
service AS MATERIALIZED (
    SELECT
        item_ordinal, group_ordinal, description, setting, billing_class, modifier_set,
        gross_charge, discounted_cash, drug_unit, drug_type,
        to_json([{'code': code[2], 'type': code[3]} FOR code IN codes])::VARCHAR AS codes_json
    FROM stg_charge_group
    JOIN stg_charge_item USING (item_ordinal)
    LEFT JOIN item_codes USING (item_ordinal)
    LEFT JOIN modified USING (item_ordinal, group_ordinal)
),
mapping AS (
    -- A plan that a definition lists twice must not double its rates.
    SELECT
        modifier_id,
        payer_plan_key,
        list([payer_name, plan_name]) AS spellings,
        each_once(description) AS description,
        each_once(adjustment) AS adjustment
    FROM stg_modifier_payer SEMI JOIN stg_charge_modifier USING (modifier_id)
    GROUP BY ALL
),
resolved AS (
    SELECT
        modifier_set,
        spelling_number,
        list_sort(list((reference_ordinal, to_json({
            'code': reference.code,
            'canonical_code': reference.canonical_code,
            'resolution_status': resolution_status,
            'definition_code': definition.code,
            'description': definition.description,
            'modifier_setting': modifier_setting,
            'candidate_modifier_settings': candidate_modifier_settings,
            'payer_mapping_status': CASE
                WHEN resolution_status = 'unresolved' THEN 'unresolved_modifier'
                WHEN resolution_status = 'setting_mismatch' THEN 'modifier_setting_mismatch'
                WHEN mapping.modifier_id IS NULL THEN 'unresolved_payer_plan'
                WHEN list_contains(spellings, [payer_name, plan_name]) THEN 'exact'
                ELSE 'canonical'
            END,
            'payer_description': mapping.description,
            'payer_adjustment': mapping.adjustment
        })::VARCHAR))) AS entries
    FROM (
        SELECT DISTINCT modifier_set, spelling_number, payer_name, plan_name, payer_plan_key
        FROM dollar JOIN modified USING (item_ordinal, group_ordinal))
    JOIN (SELECT modifier_set, min(charge_group_id) AS charge_group_id FROM modified GROUP BY ALL)
        USING (modifier_set)
    JOIN stg_charge_modifier AS reference USING (charge_group_id)
    LEFT JOIN stg_modifier AS definition USING (modifier_id)
    LEFT JOIN mapping USING (modifier_id, payer_plan_key)
    GROUP BY ALL
),
modifier_context AS (
    SELECT modifier_set, spelling_number,
        '[' || array_to_string([entry[2] FOR entry IN entries], ',') || ']' AS modifier_context_json
    FROM resolved
)
SELECT
    description,
    coalesce(codes_json, '[]') AS codes_json,
    payer_name,
    plan_name,
    rate_numeric AS dollar_amount,
    methodology AS comparison_segment,
    eligible_for_comparison,
    setting,
    billing_class,
    coalesce(modifier_context_json, '[]') AS modifier_context_json,
    gross_charge,
    discounted_cash,
    drug_unit,
    drug_type,
    payer_rate_id,
    charge_group_id,
    item_id,
    source_position
FROM dollar
JOIN service USING (item_ordinal, group_ordinal)
LEFT JOIN modifier_context USING (modifier_set, spelling_number)
