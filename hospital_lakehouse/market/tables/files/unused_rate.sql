/*
grain = "One row per plan class: what a hospital's file has that its figures do not use."
kind = "stored"
rows_in_catalog = true

[columns]
plan_class = "plan"
plans_without_dollars = "price_index"
insurers_left_out = "price_index"
other_drgs = "price_index"
*/
WITH by_plan AS (
    SELECT
        publisher_id, plan_class, payer_name, plan_name,
        any_value(coalesce(payer, payer_name)) FILTER (paid_fault = 'unlike_rates') AS left_out,
        -- Most of its rates are a percent of charges or a formula.
        2 * sum(if(price_type = 'allowed', 0, in_dollars)) < sum(stated) AS lacks_dollars
    FROM common_contract
    WHERE plan_class IS NOT NULL AND billing_class = 'facility' AND NOT code_key ^@ 'APC:'
    GROUP BY publisher_id, plan_class, payer_name, plan_name
)
SELECT
    publisher_id, plan_class,
    count(*) FILTER (lacks_dollars) AS plans_without_dollars,
    list_sort(list_distinct(list(left_out))) AS insurers_left_out,
    coalesce(any_value(drgs), 0) AS other_drgs
FROM by_plan
LEFT JOIN (
    SELECT publisher_id, plan_class, count(DISTINCT code_key) AS drgs
    FROM common_contract
    WHERE contains(code_key, 'DRG:') AND NOT code_key ^@ 'MS-DRG:'
    GROUP BY ALL
) USING (publisher_id, plan_class)
GROUP BY publisher_id, plan_class
