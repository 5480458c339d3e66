SELECT publisher_id, run_id, item_id, code, code_type FROM stg_charge_code
