-- The keys of each item that mean the same at every hospital.
SELECT DISTINCT item_id, code_key, code_modifiers FROM keyed_code WHERE NOT is_local
