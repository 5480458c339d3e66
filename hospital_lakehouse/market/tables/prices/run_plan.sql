/*
grain = "One row per run and published payer and plan, with what the plan rules make of them."
kind = "stored"

[columns]
run_id = "run_file"
plan_id = "BIGINT: Key of a run's plan, whatever the letter case of its names."
payer_name = "plan"
plan_name = "plan"
payer = "plan"
plan_class = "plan"
rates = "plan"
*/
SELECT stated.*, (hash(run_id, payer_plan_key) >> 1)::BIGINT AS plan_id, payer, plan_class
FROM stated_plan AS stated
JOIN plan_label
    ON stated.payer_name = plan_label.payer_name
    AND stated.plan_name IS NOT DISTINCT FROM plan_label.plan_name
