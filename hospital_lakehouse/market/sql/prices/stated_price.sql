-- One row per price and code. The price index holds these rows.
SELECT * EXCLUDE (charge_group_id) FROM price JOIN coded_charge USING (charge_group_id)
