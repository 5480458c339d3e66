-- Each contract for the codes asked for, in each of its settings. A partial price is too low to be
-- for the whole service: an implant or a drug may be paid separately.
WITH placed AS (
    SELECT
        * EXCLUDE (setting),
        unnest(if(setting = 'both', ['inpatient', 'outpatient'], [setting])) AS setting
    FROM (FROM common_contract UNION ALL BY NAME FROM other_contract)
    WHERE $codes
)
SELECT
    placed.*,
    coalesce(payer, payer_name) AS insurer,
    (
        price_type IN ('negotiated', 'cash price') AND coalesce(plan_class, 'commercial') = 'commercial'
            AND billing_class = 'facility' AND modifiers IS NULL AND price < least_whole_price
        OR 2 * price < paid_amount AND paid_fault IS DISTINCT FROM 'unlike_rates'
    ) IS TRUE AS is_partial
FROM placed
LEFT JOIN (
    SELECT code_key, setting, 0.8 * medicare_rate AS least_whole_price
    FROM benchmark
    -- Medicare pays status Q1 and Q2 only when nothing else is on the claim.
    WHERE service_line NOT IN ('lab', 'emergency', 'other') AND coalesce(status, '') NOT IN ('Q1', 'Q2')
) USING (code_key, setting)
