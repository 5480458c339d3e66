/*
computed_once = true
*/
-- One row per hospital, plan class, basis and studied service or, by payer, one for each insurer.
-- Nothing here depends on another hospital.
WITH based AS (
    SELECT
        publisher_id, plan_class, payer, basis, code_key, setting, drug_unit, service_line, weight,
        services_needed, medicare_rate::DOUBLE AS medicare_rate,
        medicare_rate * own_factor + own_add_on AS own_medicare_rate,
        if(basis = 'paid', paid_claims, NULL) AS claims,
        coalesce(if(basis = 'paid', paid_insurers, insurers), 1) AS insurers,
        if(basis = 'paid', paid_fault, NULL) AS fault,
        if(basis = 'paid', paid_amount, whole_price)::DOUBLE AS stated_amount
    FROM offered_price
    JOIN studied_service USING (code_key, setting)
    LEFT JOIN own_medicare USING (publisher_id, medicare_schedule)
    WHERE price_type = 'negotiated' AND billing_class = 'facility' AND modifiers IS NULL
        AND if(basis = 'paid',
            paid_code ^@ 'MS-DRG:' OR paid_code ^@ 'APC:', coalesce(whole_price, partial_price) > 0)
)
SELECT
    *,
    -- NULL where the price is partial or implausible.
    CASE WHEN (stated_amount / medicare_rate BETWEEN 0.05 AND 100) IS NOT FALSE
        THEN stated_amount END
        AS amount
FROM based
