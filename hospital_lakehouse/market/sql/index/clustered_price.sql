-- The rows of stated_price. They stream through the joins, so a row group has neighbouring codes.
SELECT * EXCLUDE (charge_number, terms_number, charge_group_id)
FROM sorted_price
JOIN numbered_terms USING (terms_number)
JOIN numbered_charge USING (charge_number)
