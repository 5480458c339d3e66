-- One row per publisher and payer and plan that either of its files in `compared_file` names.
SELECT
    publisher_id, payer_name, plan_name,
    -- A wide CSV's header may spell `Region Health` as `Region_Health`.
    array_to_string([
        regexp_replace(lower(name), '[^\pL\pN+]', '', 'g')
        FOR name IN [payer_name, coalesce(plan_name, '')]
    ], ' ') AS exact_key,
    bool_or(bool_or(is_new)) OVER same_plan AS in_new,
    in_new = bool_and(bool_and(is_new)) OVER same_plan AS in_one_file
FROM (SELECT DISTINCT publisher_id, run_id, payer_name, plan_name FROM stg_payer_rate)
JOIN compared_file USING (run_id)
GROUP BY publisher_id, payer_name, plan_name
WINDOW same_plan AS (PARTITION BY publisher_id, exact_key)
