/*
computed_once = true
*/
-- One row per publisher and plan. Names that differ only in letter case are one plan.
SELECT DISTINCT ON (publisher_id, payer_plan_key)
    *,
    hash(publisher_id, payer_plan_key) AS plan_id,
    coalesce(payer, payer_name) AS insurer,
    -- Some hospitals say in a plan's name what their columns leave open: `PPO_Professional_MD`.
    regexp_extract_all(payer_plan_key, '[a-z]+') AS words,
    'professional' IN words AND NOT 'facility' IN words AS is_professional,
    CASE WHEN ('inpatient' IN words) <> ('outpatient' IN words)
        THEN if('inpatient' IN words, 'inpatient', 'outpatient')
    END AS plan_setting,
    count(DISTINCT payer_plan_key) OVER (PARTITION BY publisher_id, insurer, lower(plan_name)) > 1
        AS has_other_names
FROM plan_label
ORDER BY payer_name, plan_name
