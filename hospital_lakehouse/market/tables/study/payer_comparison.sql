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
doubtful_services = "BIGINT: In how many of those pairs either price is doubtful."
percent_without_doubtful = "DOUBLE: The percentage over the other pairs."
*/
WITH at_hospital AS (
    SELECT
        run_id, plan_class, payer, other_payer,
        sum(weighted_log_ratios) / sum(weights) AS log_ratio,
        sum(services) AS shared_services,
        sum(if(has_doubt, services, 0)) AS doubted,
        CASE WHEN shared_services - doubted >= (FROM basket_minimum) THEN
            sum(weighted_log_ratios) FILTER (NOT has_doubt) / sum(weights) FILTER (NOT has_doubt)
        END AS undoubted_log_ratio
    FROM payer_pair
    GROUP BY run_id, plan_class, payer, other_payer
    HAVING shared_services >= (FROM basket_minimum)
)
SELECT
    publisher_id, hospital_name, plan_class, payer, other_payer,
    round(100 * exp(avg(log_ratio)), 1) AS percent_of_other,
    count(*) AS hospitals,
    sum(shared_services) AS services,
    sum(doubted) AS doubtful_services,
    round(100 * exp(avg(undoubted_log_ratio)), 1) AS percent_without_doubtful
FROM at_hospital
JOIN current_file USING (run_id)
GROUP BY plan_class, payer, other_payer, GROUPING SETS ((publisher_id, hospital_name), ())
