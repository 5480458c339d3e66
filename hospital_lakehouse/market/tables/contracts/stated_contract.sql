-- One row per service, type of price and plan, from the models. Its price is the median of its
-- distinct amounts, unless the highest is over three times the lowest: then it is ambiguous.
WITH stated AS MATERIALIZED (
    SELECT
        service_id, price_type, plan_id, segment, price, share, claims, paid,
        amount IS NOT NULL AS is_dollars,
        CASE methodology
            WHEN 'case rate' THEN 1 WHEN 'fee schedule' THEN 2
            WHEN 'percent of total billed charges' THEN 4
            WHEN 'per diem' THEN 8 WHEN 'other' THEN 16
        END::TINYINT AS methodology_bit
    FROM stated_price
),
gathered AS MATERIALIZED (
    SELECT
        service_id, price_type, plan_id, segment,
        min(price) AS low,
        max(price) AS high,
        bit_or(methodology_bit) AS methodology_bits,
        count(claims) = 0 AND price_type = 'allowed' AS is_estimate,
        count(*) AS stated,
        sum(share) AS stated_once,
        count(*) FILTER (is_dollars) AS in_dollars,
        count(price) AS priced
    FROM stated
    GROUP BY service_id, price_type, plan_id, segment
),
middle AS (
    -- A median keeps every value in memory, and few contracts need one.
    SELECT service_id, price_type, plan_id, segment, list_median(list(DISTINCT price))
        AS middle_price
    FROM stated
    SEMI JOIN (FROM gathered WHERE low < high AND high <= 3 * low AND priced > 2)
        USING (service_id, price_type, plan_id, segment)
    GROUP BY ALL
),
paid AS (
    -- What claims were paid stands beside the negotiated price, however the rate was stated.
    SELECT
        service_id, 'negotiated' AS price_type, plan_id, segment,
        weighted_avg(paid, claims)::DECIMAL(18, 6) AS paid_amount,
        sum(claims) AS paid_claims
    FROM (
        SELECT DISTINCT service_id, plan_id, segment, paid, claims
        FROM stated
        WHERE paid > 0.01 AND paid < 999999999)
    GROUP BY service_id, plan_id, segment
),
priced AS MATERIALIZED (
    SELECT
        *,
        CASE WHEN high <= 3 * low
            THEN coalesce(middle_price, ((low + high) / 2)::DECIMAL(18, 6))
        END AS price
    FROM gathered
    LEFT JOIN middle USING (service_id, price_type, plan_id, segment)
    FULL JOIN paid USING (service_id, price_type, plan_id, segment)
),
repeated AS (
    -- One plan at one amount may be listed under each state's Blue Cross.
    SELECT service_id, price_type, plan_id, segment, true AS is_repeat
    FROM priced
    JOIN contract_plan USING (plan_id)
    WHERE has_other_names AND price IS NOT NULL
    QUALIFY 1 < row_number() OVER (
        PARTITION BY service_id, price_type, segment, insurer, plan_class, lower(plan_name), price
        ORDER BY payer_name)
),
service AS MATERIALIZED (
    SELECT
        service_id, publisher_id, code_key, setting, billing_class, modifiers, drug_unit, is_drug,
        min(description) AS description,
        bool_and(may_be_professional) AS may_be_professional
    FROM placed_charge
    GROUP BY ALL
),
paying_insurer AS (
    -- Paid amounts that are far from the insurer's own stated rates for whole stays look like
    -- billed charges. Stated rates of a few thousand dollars are not for whole stays.
    SELECT
        service.publisher_id, plan_class, insurer,
        list(paid_amount / price) FILTER (code_key ^@ 'MS-DRG:' AND price > 3000) AS ratios,
        (len(ratios) >= 20 AND list_median(ratios) NOT BETWEEN 0.5 AND 2) IS TRUE
            AS is_unlike_rates,
        sum(paid_claims) AS claims
    FROM priced
    JOIN service USING (service_id)
    JOIN contract_plan USING (plan_id)
    WHERE paid_claims > 0 AND (code_key ^@ 'MS-DRG:' OR code_key ^@ 'APC:')
    GROUP BY service.publisher_id, plan_class, insurer
),
judged_plan AS (
    SELECT
        contract_plan.* EXCLUDE (publisher_id),
        CASE
            WHEN is_unlike_rates THEN 'unlike_rates'
            WHEN large_samples < 2 THEN 'too_few_insurers'
        END AS paid_fault
    FROM contract_plan
    LEFT JOIN (
        SELECT
            *,
            count(*) FILTER (claims >= 100 AND NOT is_unlike_rates)
                OVER (PARTITION BY publisher_id, plan_class) AS large_samples
        FROM paying_insurer
    ) USING (publisher_id, plan_class, insurer)
)
SELECT
    service_id, plan_id, publisher_id, code_key, description, modifiers, drug_unit, is_drug,
    if(setting = 'both', coalesce(plan_setting, 'both'), setting) AS setting,
    if(is_professional AND may_be_professional, 'professional', billing_class) AS billing_class,
    price_type, payer_name, plan_name, payer, insurer, plan_class, is_large, methodology_bits,
    segment, low, price, high, is_estimate, paid_amount, paid_claims, paid_fault,
    is_repeat IS TRUE AS is_repeat,
    coalesce(COLUMNS('^(stated|stated_once|in_dollars|priced)$'), 0) AS '\0'
FROM priced
JOIN service USING (service_id)
LEFT JOIN judged_plan USING (plan_id)
LEFT JOIN repeated USING (service_id, price_type, plan_id, segment)
