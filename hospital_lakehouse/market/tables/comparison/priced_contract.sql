-- One row per contract that has a price, with its payer. A payer that the rules do not know goes by
-- its published name.
SELECT code_key, service_id, price_type, plan_class, coalesce(payer, payer_name) AS payer, price
FROM contract
JOIN contract_plan USING (plan_id, plan_class)
WHERE price IS NOT NULL
