/*
grain = """One row per payer and plan that a current file names, with what the plan rules make of \
them."""
kind = "stored"

[columns]
payer_name = "plan"
plan_name = "plan"
payer = "plan"
plan_class = "plan"
rates = "plan"
dollar_rates = "BIGINT: Those in dollars, and no placeholder."
coded_rates = "BIGINT: Those whose item has a code that hospitals share."
*/
SELECT counted.*, payer, plan_class
FROM (
    SELECT
        publisher_id, payer_name, plan_name,
        count(*) AS rates,
        count(*) FILTER (standard_charge_dollar > 0.01 AND standard_charge_dollar < 999999999)
            AS dollar_rates,
        count(*) FILTER (item_id IN (
            SELECT item_id FROM stg_charge_code WHERE code_type NOT IN ('CDM', 'LOCAL')))
                AS coded_rates
    FROM stg_payer_rate
    GROUP BY publisher_id, payer_name, plan_name
) AS counted
JOIN plan_label
    ON counted.publisher_id = plan_label.publisher_id AND counted.payer_name = plan_label.payer_name
    AND counted.plan_name IS NOT DISTINCT FROM plan_label.plan_name
