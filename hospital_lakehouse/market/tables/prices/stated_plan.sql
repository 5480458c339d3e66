-- One row per run and published payer and plan, with the counts of its rates. A rate has a key for
-- each of its item's shared codes.
SELECT
    run_id, payer_plan_key, payer_name, plan_name,
    count(*) AS rates,
    count(*) FILTER (standard_charge_dollar > 0.01 AND standard_charge_dollar < 999999999)
        AS dollar_rates,
    count(codes) AS coded_rates,
    sum(codes) AS keyed_rates
FROM stg_payer_rate
LEFT JOIN (SELECT item_id, count(*) AS codes FROM item_code GROUP BY ALL) USING (item_id)
GROUP BY ALL
