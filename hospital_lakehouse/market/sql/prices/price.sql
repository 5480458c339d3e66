-- Each rate, gross charge and cash price. A rate that is not in dollars has no amount.
SELECT
    charge_group_id,
    coalesce(methodology, 'other') AS price_type,
    payer_name,
    plan_name,
    payer_plan_key,
    standard_charge_dollar AS amount
FROM stg_payer_rate
UNION ALL
SELECT charge_group_id, 'gross charge', NULL, NULL, NULL, gross_charge
FROM stg_charge_group WHERE gross_charge IS NOT NULL
UNION ALL
SELECT charge_group_id, 'cash price', NULL, NULL, NULL, discounted_cash
FROM stg_charge_group WHERE discounted_cash IS NOT NULL
