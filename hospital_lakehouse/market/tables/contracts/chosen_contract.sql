-- The contracts of the plans in scope. Gross charges and cash prices have no plan, and stay.
FROM any_contract
WHERE plan_class IS NULL OR (publisher_id, payer_name, coalesce(plan_name, '')) IN (
    SELECT (publisher_id, payer_name, coalesce(plan_name, '')) FROM chosen_plan)
