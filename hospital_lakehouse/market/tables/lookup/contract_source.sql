-- One row per stated rate of the contracts in scope, with its place in the file and its notes.
SELECT
    code_key, service.setting, service.billing_class, service.modifiers, service.drug_unit,
    price_type, plan_class, current_file.publisher_id, hospital_name, payer, payer_name, plan_name,
    contract.price AS contract_price,
    stated_price.amount::DECIMAL(38, 6) AS amount,
    methodology, coded_charge.description, stated_price.source_position,
    nullif(concat_ws(' ', notes, nullif(additional_generic_notes, notes)), '') AS notes
FROM stated_price
JOIN contract USING (service_id, price_type, plan_id)
SEMI JOIN hospital_price USING (service_id, price_type, plan_class)
JOIN service USING (code_key, service_id)
JOIN current_file USING (run_id)
JOIN contract_plan USING (plan_id, plan_class)
JOIN (SELECT DISTINCT charge_group_id, description FROM coded_charge) AS coded_charge
    USING (charge_group_id)
JOIN stg_charge_group USING (charge_group_id)
