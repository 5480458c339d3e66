-- One row per service and each rate, gross charge and cash price that is stated for it.
WITH rate AS (
    SELECT
        service_id, charge_group_id, stated_setting, setting, billing_classes, methodology,
        source_position, additional_payer_notes AS notes,
        hash(placed_charge.publisher_id, payer_plan_key) AS plan_id,
        coalesce(standard_charge_dollar, median_amount, estimated_amount)::DOUBLE AS amount,
        CASE
            WHEN standard_charge_dollar IS NULL AND amount IS NOT NULL THEN 'allowed'
            WHEN methodology = 'per diem' THEN 'per diem'
            ELSE 'negotiated'
        END AS price_type,
        CASE WHEN median_amount IS NOT NULL AND reports_claims THEN if(
            regexp_full_match(allowed_count, '1[^\d.,]+10|<\s*11'), 3,
            try_cast(replace(allowed_count, ',', '') AS INTEGER))
        END AS stated_claims,
        -- A count of 0 is no evidence: some hospitals copy their stated rate into the median.
        CASE WHEN stated_claims > 0 AND stated_claims < 999999999 THEN stated_claims END AS claims,
        CASE WHEN claims > 0 THEN median_amount::DOUBLE END AS paid
    FROM stg_payer_rate
    JOIN placed_charge USING (charge_group_id)
),
stated AS (
    SELECT
        rate.*,
        -- A rate for two settings or billing classes is stated once, and counts in each.
        1 / billing_classes / if(stated_setting = 'both' AND plan_setting IS NULL, 2, 1) AS share
    FROM rate
    JOIN contract_plan USING (plan_id)
    WHERE plan_setting IS NULL OR stated_setting IS DISTINCT FROM 'both'
        OR setting IN ('both', plan_setting)
    UNION ALL BY NAME
    SELECT service_id, price_type, amount::DOUBLE AS amount, 0::UBIGINT AS plan_id
    FROM (SELECT service_id, gross_charge AS "gross charge", discounted_cash AS "cash price"
        FROM placed_charge)
    UNPIVOT (amount FOR price_type IN ("gross charge", "cash price"))
)
SELECT
    *,
    if($by_methodology, coalesce(methodology, 'not stated'), '') AS segment,
    -- Anything else is a placeholder, which hospitals write where they have no amount to give.
    -- A double holds these 15 digits exactly, and is far faster than a cast between decimals.
    CASE WHEN amount > 0.01 AND amount < 999999999 THEN amount::DECIMAL(18, 6) END AS price
FROM stated
