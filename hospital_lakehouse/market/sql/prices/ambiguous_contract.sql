SELECT
    code_key, publisher_id, payer_name, plan_name, price_type AS methodology,
    billing_class, modifiers, drug_unit, low, high, priced AS rates,
    if(count(*) = 2, 'both', min(setting)) AS setting
FROM contract
JOIN voter USING (run_id)
WHERE low < high
GROUP BY ALL
