-- Each hospital's price with its service, its file, and what Medicare pays for the service.
WITH benchmarked_service AS (
    SELECT
        service.*, current_file.* EXCLUDE (run_id),
        medicare_amount::DECIMAL(18, 6) AS medicare_rate, medicare_year
    FROM service
    JOIN current_file USING (run_id)
    -- Medicare prices a drug by the code's own unit, which hospitals seldom keep to.
    LEFT JOIN medicare_price AS medicare
        ON service.code_key = medicare.code_key AND service.setting = medicare.setting
        AND billing_class = 'facility' AND modifiers IS NULL AND NOT is_drug
),
priced AS (
    SELECT
        * REPLACE (
            if(price_type = 'per diem', NULL, medicare_rate) AS medicare_rate,
            if(price_type = 'per diem', NULL, medicare_year) AS medicare_year),
        hash(service_key, price_type, plan_class) AS market_key
    FROM hospital_price
    JOIN benchmarked_service USING (code_key, service_id)
)
SELECT
    *,
    -- Sound gross charges reach 50 times Medicare's rate, so the upper bound is the wider one.
    CASE
        WHEN median * 20 < medicare_rate THEN 'far_below_medicare'
        WHEN median > medicare_rate * 100 THEN 'far_above_medicare'
    END AS medicare_fault
FROM priced
