-- Each compared plan, with the key on which its rates match. A name that only one file has was
-- renamed, if only the other file has a name for the same payer, class and plan.
WITH labeled AS (
    SELECT
        compared_plan.*,
        concat_ws('|',
            coalesce(payer,
                regexp_replace(lower(compared_plan.payer_name), '\[\d+\]|[^\pL\pN+]', '', 'g')),
            plan_class,
            regexp_replace(lower(compared_plan.plan_name), '\[\d+\]|[^\pL\pN+]', '', 'g')
        ) AS loose_key
    FROM compared_plan
    LEFT JOIN plan_label
        ON compared_plan.payer_name = plan_label.payer_name
        AND compared_plan.plan_name IS NOT DISTINCT FROM plan_label.plan_name
)
SELECT
    publisher_id, payer_name, plan_name, in_new, in_one_file,
    row_number() OVER (ORDER BY publisher_id, payer_name, plan_name) AS spelling,
    hash(if(in_one_file AND count(DISTINCT in_new) OVER same_plan = 2, loose_key, exact_key))
        AS plan_key
FROM labeled
WINDOW same_plan AS (PARTITION BY publisher_id, in_one_file, loose_key)
