/*
grain = "One row per payer and plan that the current files name."
kind = "view"

[columns]
payer_name = "VARCHAR: The payer as published."
plan_name = "VARCHAR: The plan as published, if there is one."
payer = "VARCHAR: The insurer or program that the rules recognize in the two names."
plan_class = """VARCHAR: commercial (employer plans), exchange, medicare (Medicare Advantage), \
medicaid, other or unknown."""
hospitals = "BIGINT: How many current files name it."
rates = "BIGINT: How many rates they state for it."
*/
SELECT
    payer_name, plan_name, payer, plan_class,
    count(DISTINCT publisher_id) AS hospitals,
    sum(rates) AS rates
FROM run_plan
GROUP BY ALL
