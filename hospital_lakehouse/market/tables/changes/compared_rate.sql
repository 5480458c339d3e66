-- One row per amount or algorithm that the compared files state, list prices included.
SELECT
    charge_group_id, plan_key, spelling, methodology, rate_kind, rate_numeric AS amount,
    trim(regexp_replace(rate_algorithm, '\s+', ' ', 'g')) AS algorithm
FROM int_rate_observation AS rate
JOIN matched_plan AS plan
    ON rate.publisher_id = plan.publisher_id AND rate.payer_name = plan.payer_name
    AND rate.plan_name IS NOT DISTINCT FROM plan.plan_name
WHERE exclusion_reason IS DISTINCT FROM 'placeholder_amount'
UNION ALL BY NAME
SELECT *
FROM (
    SELECT charge_group_id, gross_charge AS "gross charge", discounted_cash AS "cash price"
    FROM stg_charge_group
) UNPIVOT (amount FOR rate_kind IN ("gross charge", "cash price"))
WHERE amount > 0.01 AND amount < 999999999
