-- One row per plan_id. Names that differ only in letter case are one plan.
SELECT DISTINCT ON (plan_id) plan_id, payer_name, plan_name, payer, plan_class
FROM run_plan
ORDER BY rates DESC, payer_name, plan_name
