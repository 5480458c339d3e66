-- Each code of each item, with its key. A local code's key names its publisher, and matches no
-- other.
SELECT publisher_id, item_id, code_type, code_key, code_modifiers, has_shape, false AS is_local
FROM stg_charge_code
JOIN shared_code USING (code_type, code)
UNION ALL BY NAME
SELECT
    publisher_id, item_id, code_type, concat(code_type, ':', upper(code), '@', publisher_id)
        AS code_key,
    true AS is_local
FROM stg_charge_code
WHERE code_type IN ('CDM', 'LOCAL')
