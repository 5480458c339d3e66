-- One row per charge group of the files in `compared_file`, with its item's codes.
WITH item AS (
    SELECT
        item_id,
        -- A local key ends in its publisher, which says nothing here.
        array_to_string(list_sort(list_distinct(list(
            concat_ws('-', if(is_local, code_key[:-length(publisher_id) - 2], code_key),
                nullif(array_to_string(code_modifiers, '-'), ''))
        ))), ' ') AS codes,
        bool_or(code_type <> 'RC') AS has_own_code
    FROM keyed_code
    GROUP BY item_id
),
publisher AS (
    -- The class is optional, and one of the files may leave it out altogether.
    SELECT
        publisher_id,
        count(DISTINCT run_id) FILTER (billing_class IS NOT NULL) = count(DISTINCT run_id)
            AS both_state_class
    FROM stg_charge_group
    GROUP BY publisher_id
)
SELECT charge.*, is_new, codes, has_own_code, both_state_class
FROM charge
JOIN compared_file USING (run_id)
JOIN publisher USING (publisher_id)
LEFT JOIN item USING (item_id)
