-- One row per charge group, with its item's description and unit.
SELECT
    charge.publisher_id,
    charge.run_id,
    item_id,
    charge_group_id,
    description,
    setting,
    billing_class,
    if(len(modifier_codes) = 0, [],
        regexp_extract_all(upper(array_to_string(modifier_codes, '|')), '[^|,;\s]+'))
            AS modifier_codes,
    nullif(concat_ws(' ',
        coalesce(rtrim(rtrim(drug_unit::VARCHAR, '0'), '.'), upper(drug_unit_text)),
        -- CMS has two codes for grams.
        if(drug_type = 'GR', 'GM', drug_type)), '') AS drug_unit,
    gross_charge,
    discounted_cash
FROM stg_charge_group AS charge
JOIN stg_charge_item USING (item_id)
