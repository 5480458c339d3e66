-- Each contract for the codes asked for, in each of its settings. A partial price is too low to be
-- for the whole service: an implant or a drug may be paid separately.
WITH placed AS (
    SELECT
        * EXCLUDE (setting),
        unnest(if(setting = 'both', ['inpatient', 'outpatient'], [setting])) AS setting,
        coalesce(payer, payer_name) AS insurer,
        concat_ws('|', payer_name, plan_name) AS contract_name
    FROM (FROM common_contract UNION ALL BY NAME FROM other_contract)
    WHERE $codes
),
medicare_floor AS (
    SELECT code_key, setting, 0.8 * medicare_rate AS least_whole_price
    FROM benchmark
    -- Medicare pays status Q1 and Q2 only when nothing else is on the claim.
    WHERE service_line NOT IN ('lab', 'emergency', 'other')
        AND coalesce(status, '') NOT IN ('Q1', 'Q2')
),
operation AS (
    -- An operation's claim is mostly the operation. A scan's may hold several scans.
    SELECT
        publisher_id, code_key, setting,
        concat_ws('|', payer_name, plan_name) AS contract_name,
        min(paid_amount) AS paid_per_operation
    FROM apc_claim
    WHERE service_line = 'outpatient_surgery' AND paid_claims > 10
        AND paid_fault IS DISTINCT FROM 'unlike_rates'
    GROUP BY ALL
)
SELECT
    placed.*,
    (
        2 * price < paid_amount AND paid_fault IS DISTINCT FROM 'unlike_rates'
        OR billing_class = 'facility' AND modifiers IS NULL AND CASE price_type
            WHEN 'negotiated'
                THEN plan_class = 'commercial' AND price < least_whole_price
                    OR 2 * price < paid_per_operation
            WHEN 'cash price' THEN price < least_whole_price
        END
    ) IS TRUE AS is_partial
FROM placed
LEFT JOIN medicare_floor USING (code_key, setting)
LEFT JOIN operation USING (publisher_id, code_key, setting, contract_name)
