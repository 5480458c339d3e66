-- Each hospital's facility price for each service of the basket. A drug is taken in the unit
-- that most hospitals price.
SELECT *
FROM price_comparison
JOIN basket USING (code_key, setting)
WHERE price_type = 'negotiated' AND billing_class = 'facility' AND modifiers IS NULL
QUALIFY dense_rank() OVER (
    PARTITION BY code_key, setting, plan_class ORDER BY market_hospitals DESC, drug_unit) = 1
