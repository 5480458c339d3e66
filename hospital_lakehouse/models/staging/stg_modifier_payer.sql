/*
grain = "One row per payer and plan of a modifier definition."
scope = "modifiers"
stated = "stated_modifier_payer"
parent = "stg_modifier"
key = "modifier_payer_id"
ordinal = "mapping_ordinal"

[columns]
modifier_payer_id = "VARCHAR: Key of the mapping."
modifier_id = "stg_modifier"
modifier_ordinal = "stg_modifier"
mapping_ordinal = "BIGINT: Place among the definition's payers, from 0."
source_position = "stg_charge_item"
payer_name = "stg_payer_rate"
plan_name = "stg_payer_rate"
payer_plan_key = "stg_payer_rate"
description = "VARCHAR: How the modifier changes this plan's payment."
adjustment = "VARCHAR: What a CSV row states in its charge cells, such as 150%. It is never a price."
*/
SELECT
    concat(modifier_key(modifier_ordinal), '-', mapping_ordinal) AS modifier_payer_id,
    modifier_key(modifier_ordinal) AS modifier_id,
    modifier_ordinal,
    mapping_ordinal,
    source_position,
    payer_name,
    plan_name,
    payer_plan_key_of(payer_name, plan_name) AS payer_plan_key,
    description,
    adjustment,
    malformed
FROM stated_modifier_payer
