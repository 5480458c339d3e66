-- One row per hospital's price and insurer. Each is judged by itself, since one insurer's price may
-- be a token where the hospital's is not.
SELECT
    price.code_key, price.setting, price.billing_class, price.modifiers, price.drug_unit,
    price.price_type, price.plan_class, price.publisher_id, hospital_name, price.payer, price.low,
    payer_median AS median,
    price.high, price.counted,
    CASE
        WHEN payer_median IS NULL THEN if(price.ambiguous > 0, 'ambiguous', 'no_amount')
        WHEN payer_median * 20 < coalesce(typical_price, hospital.median) THEN 'far_below_market'
        WHEN payer_median > coalesce(typical_price, hospital.median) * 20 THEN 'far_above_market'
        WHEN payer_median * 20 < medicare_rate THEN 'far_below_medicare'
        WHEN payer_median > medicare_rate * 100 THEN 'far_above_medicare'
        WHEN whole_price IS NULL THEN 'partial'
        ELSE hospital.no_vote_reason
    END AS no_vote_reason,
    whole_price IS NULL AND payer_median IS NOT NULL AS is_partial,
    whole_price IS NULL AND payer_median IS NOT NULL AS is_doubtful,
    price.paid_amount::DECIMAL(18, 6) AS paid_amount, price.paid_claims, price.paid_code,
    display_name, city, state
FROM (SELECT *, coalesce(whole_price, partial_price) AS payer_median FROM payer_price) AS price
JOIN price_comparison AS hospital
    ON (price.publisher_id, price.code_key, price.setting, price.billing_class, price.modifiers,
        price.drug_unit, price.price_type, price.plan_class)
    IS NOT DISTINCT FROM (hospital.publisher_id, hospital.code_key, hospital.setting,
        hospital.billing_class, hospital.modifiers, hospital.drug_unit, hospital.price_type,
        hospital.plan_class)
WHERE price.plan_class IS NOT NULL AND (payer_median IS NOT NULL OR price.paid_claims > 0)
