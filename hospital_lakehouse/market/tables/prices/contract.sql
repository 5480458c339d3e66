/*
grain = "One row per service, type of price and plan, or distinct list price."
kind = "stored"

[columns]
code_key = "price_comparison"
service_id = "service"
price_type = "price_comparison"
plan_id = "run_plan"
plan_class = "price_comparison"
methodology_bits = "TINYINT: One bit for each methodology among its rates."
low = "contract_price"
price = "contract_price"
high = "contract_price"
stated = "INTEGER: How many rates it has."
stated_for_both = "INTEGER: Those stated for both settings."
in_dollars = "INTEGER: Those with an amount."
priced = "INTEGER: Those whose amount is no placeholder."
*/
-- Its price is the median of its distinct amounts, unless the highest is over three times the
-- lowest: then it is ambiguous, and has none.
WITH gathered AS MATERIALIZED (
    SELECT
        service_id, price_type, plan_id,
        min(price) AS low,
        max(price) AS high,
        high <= 3 * low AS is_clear,
        bit_or(CASE methodology
            WHEN 'case rate' THEN 1 WHEN 'fee schedule' THEN 2
            WHEN 'percent of total billed charges' THEN 4
            WHEN 'per diem' THEN 8 WHEN 'other' THEN 16
        END::TINYINT) AS methodology_bits,
        count(*)::INTEGER AS stated,
        count(*) FILTER (for_both)::INTEGER AS stated_for_both,
        count(amount)::INTEGER AS in_dollars,
        count(price)::INTEGER AS priced
    FROM stated_price
    GROUP BY service_id, price_type, plan_id
),
middle AS (
    -- A median keeps every value in memory, and few contracts need one.
    SELECT service_id, price_type, plan_id, list_median(list(DISTINCT price)) AS price
    FROM stated_price
    SEMI JOIN (FROM gathered WHERE is_clear AND low < high AND priced > 2)
        USING (service_id, price_type, plan_id)
    GROUP BY ALL
)
SELECT
    code_key, gathered.* EXCLUDE (is_clear), plan_class,
    CASE WHEN is_clear THEN coalesce(middle.price, ((low + high) / 2)::DECIMAL(18, 6)) END AS price
FROM gathered
JOIN (SELECT DISTINCT service_id, code_key FROM service) USING (service_id)
LEFT JOIN contract_plan USING (plan_id)
LEFT JOIN middle USING (service_id, price_type, plan_id)
