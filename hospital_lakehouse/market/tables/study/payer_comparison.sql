/*
grain = "One row per publisher, plan class and pair of payers, on the services that both price."
kind = "mart"
basket = true

[columns]
publisher_id = "VARCHAR: The hospital. NULL in the row across hospitals, where each counts once."
hospital_name = "price_comparison"
plan_class = "plan"
payer = "VARCHAR: The recognised payer, or else its published name."
other_payer = "VARCHAR: The one that it is set against. Each pair is there both ways round."
percent_of_other = "DOUBLE: The geometric mean of its prices over the other's. 100 is the same."
hospitals = "BIGINT: At how many hospitals the two share enough services."
services = "BIGINT: How many pairs of prices that makes."
*/
WITH priced AS MATERIALIZED (
    SELECT
        publisher_id, hospital_name, plan_class, payer, service_id, setting, weight,
        ln(median) AS log_price
    FROM payer_price
    JOIN basket USING (code_key, setting)
    WHERE price_type = 'negotiated' AND billing_class = 'facility' AND modifiers IS NULL
        AND no_vote_reason IS NULL
),
at_hospital AS (
    SELECT
        one.publisher_id, one.hospital_name, plan_class, one.payer, other.payer AS other_payer,
        weighted_avg(one.log_price - other.log_price, one.weight) AS log_ratio,
        count(*) AS shared_services
    FROM priced AS one
    JOIN priced AS other USING (service_id, setting, plan_class)
    WHERE one.payer <> other.payer
    GROUP BY ALL
    HAVING shared_services >= (FROM basket_minimum)
)
SELECT
    publisher_id, hospital_name, plan_class, payer, other_payer,
    round(100 * exp(avg(log_ratio)), 1) AS percent_of_other,
    count(*) AS hospitals,
    sum(shared_services) AS services
FROM at_hospital
GROUP BY plan_class, payer, other_payer, GROUPING SETS ((publisher_id, hospital_name), ())
