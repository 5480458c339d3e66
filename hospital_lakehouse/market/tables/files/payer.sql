/*
grain = "One row per payer name that the current files publish."
kind = "view"

[columns]
payer_name = "plan"
payer = "VARCHAR: The payer that is recognized for most of its rates."
hospitals = "plan"
rates = "plan"
*/
SELECT
    payer_name,
    arg_max(payer, (rates, payer)) AS payer,
    count(DISTINCT publisher_id) AS hospitals,
    sum(rates) AS rates
FROM run_plan
GROUP BY payer_name
