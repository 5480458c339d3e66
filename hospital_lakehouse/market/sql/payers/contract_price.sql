-- The contracts behind a hospital's figures.
SELECT
    code_key, description, setting, billing_class, modifiers, drug_unit,
    price_type AS methodology,
    publisher_id, payer, payer_name, plan_name,
    low, high, low < high AS is_ambiguous, priced AS rates
FROM contract
JOIN voter USING (run_id)
JOIN named_payer USING (payer_name)
WHERE priced > 0
