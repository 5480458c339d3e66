-- Sorting whole rows would move their text to disk and back, so only numbers are sorted.
SELECT charge_number, terms_number, amount
FROM price
JOIN numbered_terms AS terms
    ON price.price_type = terms.price_type
    AND price.payer_name IS NOT DISTINCT FROM terms.payer_name
    AND price.plan_name IS NOT DISTINCT FROM terms.plan_name
JOIN numbered_charge USING (charge_group_id)
ORDER BY charge_number
