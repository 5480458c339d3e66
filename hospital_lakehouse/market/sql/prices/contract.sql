-- One row per payer and plan in one context of one file. A gross charge or a cash price has no
-- payer, so each of its distinct amounts is a row.
WITH placed AS (
    SELECT
        * REPLACE (
            unnest(if(setting = 'both', ['inpatient', 'outpatient'], [setting])) AS setting
        ),
        CASE WHEN amount > 0.01 AND amount < 999999999 THEN amount END AS price
    FROM stated_price
)
SELECT
    code_key, setting, billing_class, modifiers, drug_unit, price_type, run_id,
    min(description) AS description,
    min(payer_name) AS payer_name,
    min(plan_name) AS plan_name,
    min(price) AS low,
    max(price) AS high,
    count(*) AS stated,
    count(amount) AS in_dollars,
    count(price) AS priced
FROM placed
GROUP BY code_key, setting, billing_class, modifiers, drug_unit, price_type, run_id,
    payer_plan_key, CASE WHEN payer_plan_key IS NULL THEN amount END
