-- One row per stated rate of each contract, with its place in the file and its notes.
SELECT
    code_key, contract.setting, contract.billing_class, modifiers, drug_unit, price_type,
    plan_class,
    contract.publisher_id, hospital_name, payer, payer_name, plan_name,
    contract.price AS contract_price,
    stated_price.amount::DECIMAL(38, 6) AS amount,
    methodology, stg_charge_item.description, stated_price.source_position,
    nullif(concat_ws(' ', notes, nullif(additional_generic_notes, notes)), '') AS notes,
    is_partial, paid::DECIMAL(18, 6) AS paid_amount, claims AS paid_claims, display_name, city,
    state
FROM stated_price
JOIN contract USING (service_id, price_type, plan_id)
JOIN current_file USING (publisher_id)
JOIN stg_charge_group USING (charge_group_id)
JOIN (SELECT item_id, description FROM stg_charge_item) AS stg_charge_item USING (item_id)
