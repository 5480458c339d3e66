-- The sums of each line, against each yardstick that it has.
WITH measured AS (
    SELECT
        * EXCLUDE (medicare_rate, own_medicare_rate, market_rate),
        unnest(['medicare', 'own_medicare', 'market']) AS yardstick,
        unnest([medicare_rate, own_medicare_rate, market_rate]) AS rate
    FROM studied_price
    LEFT JOIN (
        -- Without Medicare's rates, each service's average price stands in for them.
        SELECT
            plan_class, code_key, setting, drug_unit AS market_unit, 'contract' AS basis,
            list(amount) AS prices,
            list_median(prices) AS middle,
            list_avg([price FOR price IN prices IF price / middle BETWEEN 0.05 AND 20])
                AS market_rate
        FROM studied_price
        SEMI JOIN counted_file USING (publisher_id)
        WHERE payer IS NULL AND basis = 'contract' AND amount IS NOT NULL
        GROUP BY plan_class, code_key, setting, drug_unit
        HAVING count(*) > 1
        -- A drug is taken in the unit that most hospitals price.
        QUALIFY 1 = row_number() OVER (
            PARTITION BY plan_class, code_key, setting ORDER BY count(*) DESC, drug_unit)
    ) USING (plan_class, code_key, setting, basis)
),
weighed AS (
    SELECT
        *,
        CASE WHEN yardstick <> 'market' OR amount / middle BETWEEN 0.05 AND 20 THEN amount END
            AS counted,
        -- A basket's weight is a count, or else a share of spending.
        CASE
            WHEN weight IS NULL THEN coalesce(claims, 1)
            WHEN $weights_are_counts THEN weight
            ELSE weight / rate
        END AS quantity
    FROM measured
    WHERE rate > 0 AND (yardstick <> 'market' OR drug_unit IS NOT DISTINCT FROM market_unit)
)
SELECT
    publisher_id, plan_class, payer, basis, setting, service_line, yardstick,
    sum(quantity * counted) AS dollars,
    sum(quantity * rate) FILTER (counted IS NOT NULL) AS yardstick_dollars,
    sum(claims) FILTER (counted IS NOT NULL) AS claims,
    count(counted) AS services,
    max(insurers) AS insurers,
    any_value(services_needed) AS services_needed,
    count(*) - count(counted) AS partial_services,
    any_value(fault) AS fault
FROM weighed
GROUP BY publisher_id, plan_class, payer, basis, setting, service_line, yardstick
