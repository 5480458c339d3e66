-- Each charge group, once for each code of its item.
SELECT
    code_key, run_id, charge_group_id, description, setting, billing_class, drug_unit,
    nullif(array_to_string(
        list_sort(list_distinct(list_concat(modifier_codes, code_modifiers))), '|'
    ), '') AS modifiers
FROM charge
JOIN item_code USING (item_id)
