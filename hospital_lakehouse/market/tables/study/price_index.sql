/*
grain = "One row per publisher and plan class: its prices for a basket, against the market's."
kind = "mart"
basket = true

[columns]
publisher_id = "price_comparison"
hospital_name = "price_comparison"
state = "price_comparison"
plan_class = "plan"
price_index = "DOUBLE: Its prices as a percentage of the market's medians: a geometric mean."
services = "BIGINT: How many of the basket's services it has a vote and a market for."
doubtful_services = "BIGINT: For how many of those its price is doubtful."
index_without_doubtful = "DOUBLE: The index over the other services."
inpatient_index = "DOUBLE: The index over the inpatient services."
inpatient_services = "BIGINT: How many those are."
outpatient_index = "DOUBLE: The same, over the outpatient services."
outpatient_services = "BIGINT: How many those are."
percent_of_medicare = "DOUBLE: The same, of Medicare's national, unadjusted rates."
medicare_services = "BIGINT: How many services have a benchmark."
no_index_reason = "VARCHAR: unusable_file, same_hospital or too_few_services."
*/
WITH ratio AS (
    SELECT
        run_id, plan_class, weight,
        -- Logarithms, so that twice the market's price and half of it cancel out.
        unnest([
            {'part': 'all', 'log': ln(median / market_median)},
            {'part': 'undoubted', 'log': if(is_doubtful, NULL, ln(median / market_median))},
            {'part': setting, 'log': ln(median / market_median)},
            {'part': 'medicare', 'log': ln(median / medicare_rate)}
        ], recursive := true)
    FROM basket_price
    WHERE no_vote_reason IS NULL
),
mean AS (
    SELECT
        run_id, plan_class, part,
        count(*) AS services,
        -- A few services may be unlike the rest, where others are ranked on hundreds.
        max(count(*)) OVER (PARTITION BY plan_class, part) AS most_services,
        CASE WHEN services >= (FROM basket_minimum) AND 10 * services >= most_services
            THEN round(100 * exp(weighted_avg(log, weight)), 1) END AS index
    FROM ratio
    WHERE log IS NOT NULL
    GROUP BY run_id, plan_class, part
)
SELECT
    publisher_id, hospital_name, state, plan_class,
    max(index) FILTER (part = 'all') AS price_index,
    max(if(part = 'all', services, 0)) AS services,
    max(if(part = 'all', services, 0)) - max(if(part = 'undoubted', services, 0))
        AS doubtful_services,
    max(index) FILTER (part = 'undoubted') AS index_without_doubtful,
    max(index) FILTER (part = 'inpatient') AS inpatient_index,
    max(if(part = 'inpatient', services, 0)) AS inpatient_services,
    max(index) FILTER (part = 'outpatient') AS outpatient_index,
    max(if(part = 'outpatient', services, 0)) AS outpatient_services,
    max(index) FILTER (part = 'medicare') AS percent_of_medicare,
    max(if(part = 'medicare', services, 0)) AS medicare_services,
    CASE
        WHEN NOT is_usable THEN 'unusable_file'
        WHEN same_file_as IS NOT NULL THEN 'same_hospital'
        WHEN price_index IS NULL THEN 'too_few_services'
    END AS no_index_reason
FROM current_file
CROSS JOIN unnest(['commercial', 'medicare', 'medicaid', 'other', 'unknown']) AS class(plan_class)
LEFT JOIN mean USING (run_id, plan_class)
GROUP BY publisher_id, hospital_name, state, plan_class, is_usable, same_file_as
