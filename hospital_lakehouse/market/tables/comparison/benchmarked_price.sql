-- Each hospital's price, with what Medicare pays for the service.
WITH benchmarked AS (
    SELECT
        price.*,
        coalesce(service_line, 'other') AS service_line,
        -- Medicare prices a drug by the code's own unit, which hospitals seldom keep to.
        billing_class = 'facility' AND modifiers IS NULL AND NOT is_drug
            AND price_type <> 'per diem'
            AS is_whole_service,
        if(is_whole_service, benchmark.medicare_rate, NULL) AS medicare_rate,
        if(is_whole_service, benchmark.medicare_year, NULL) AS medicare_year,
        medicare_schedule
    FROM hospital_price AS price
    LEFT JOIN benchmark USING (code_key, setting)
)
SELECT
    benchmarked.*,
    round(medicare_rate * own_factor + own_add_on, 2) AS own_medicare_rate,
    hash(setting, billing_class, modifiers, drug_unit, price_type, plan_class) AS segment_id,
    -- Sound gross charges reach 50 times Medicare's rate, so the upper bound is the wider one.
    CASE
        WHEN median * 20 < medicare_rate THEN 'far_below_medicare'
        WHEN median > medicare_rate * 100 THEN 'far_above_medicare'
    END AS medicare_fault,
    -- The insurers that state a price need not be those that report claims, so `is_partial` can
    -- miss a price that leaves out the implant.
    (service_line = 'outpatient_surgery' AND paid_code ^@ 'APC:' AND paid_claims >= 30
        AND 3 * median < paid_amount) IS TRUE AS is_far_below_paid
FROM benchmarked
LEFT JOIN own_medicare USING (publisher_id, medicare_schedule)
