SELECT payer_name FROM stg_payer_rate
