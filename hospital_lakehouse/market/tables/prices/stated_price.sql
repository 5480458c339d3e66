-- One row per service and each rate, gross charge and cash price that is stated for it.
WITH priced_charge AS NOT MATERIALIZED (
    FROM coded_charge WHERE NOT (shares_id AND setting = 'inpatient')
),
rate AS (
    SELECT
        charge_group_id, methodology, source_position, additional_payer_notes AS notes,
        coalesce(standard_charge_dollar, median_amount, estimated_amount)::DOUBLE AS amount,
        CASE
            WHEN standard_charge_dollar IS NULL AND amount IS NOT NULL THEN 'allowed'
            WHEN methodology = 'per diem' THEN 'per diem'
            ELSE 'negotiated'
        END AS price_type,
        (hash(run_id, payer_plan_key) >> 1)::BIGINT AS plan_id
    FROM stg_payer_rate
),
stated AS (
    SELECT rate.*, service_id, for_both FROM rate JOIN priced_charge USING (charge_group_id)
    -- A list price has no plan, so each distinct amount stands for one.
    UNION ALL BY NAME
    SELECT service_id, for_both, 'gross charge' AS price_type,
        (hash(gross_charge) >> 1)::BIGINT AS plan_id, gross_charge::DOUBLE AS amount
    FROM priced_charge WHERE gross_charge IS NOT NULL
    UNION ALL BY NAME
    SELECT service_id, for_both, 'cash price' AS price_type,
        (hash(discounted_cash) >> 1)::BIGINT AS plan_id, discounted_cash::DOUBLE AS amount
    FROM priced_charge WHERE discounted_cash IS NOT NULL
)
SELECT
    *,
    -- Anything else is a placeholder, which hospitals write where they have no amount to give.
    -- A double holds these 15 digits exactly, and is far quicker than a cast between decimals.
    CASE WHEN amount > 0.01 AND amount < 999999999 THEN amount::DECIMAL(18, 6) END AS price
FROM stated
