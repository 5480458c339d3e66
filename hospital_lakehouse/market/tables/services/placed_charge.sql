-- One row per charge group, code of its item and setting, with what makes it one service.
WITH coded AS (
    SELECT
        *,
        -- Drugs, tracers and immune globulins. Hospitals also write `1 UN` on a stay, a scan or a
        -- vaccine, where it means nothing.
        regexp_matches(code_key,
            '^(NDC:|CDM:|LOCAL:|HCPCS:(J|Q[0-59]|A9[5-9]|C9[0-4]|S0[01]|P904)|CPT:90[23])')
            AS has_units,
        if(has_units, drug_unit, NULL) AS priced_unit,
        if(coalesce(billing_class, 'institutional') = 'institutional', 'facility', billing_class)
            AS billed_as,
        list_intersect(list_concat(modifier_codes, code_modifiers), [
            -- A part of the service, or more or less of it. A side, a therapist or a reason is not.
            '22', '26', '50', '51', '52', '53', '54', '55', '56', '73', '74', '78',
            -- An assistant, or a shared role.
            '62', '66', '80', '81', '82', 'AS', 'CO', 'CQ', 'QK', 'QX', 'QY',
            -- Rented or used equipment, and an off-campus department.
            'RR', 'UE', 'PN',
            -- The technical component is what a facility bills anyway.
            if(billed_as = 'facility', NULL, 'TC')
        ]) AS pricing_modifiers
    FROM charge
    JOIN item_code USING (item_id)
)
SELECT
    code_key, run_id, charge_group_id, description, gross_charge, discounted_cash,
    setting = 'both' AS for_both,
    billed_as AS billing_class,
    nullif(array_to_string(list_sort(pricing_modifiers), '|'), '') AS modifiers,
    priced_unit AS drug_unit,
    has_units AND NOT contains(code_key, '@') AS is_drug,
    -- Millions of rates are grouped far quicker by one number than by six texts.
    hash(concat_ws('/', code_key, billed_as, coalesce(modifiers, ''), priced_unit)) AS context_key,
    unnest(if(for_both, ['inpatient', 'outpatient'], [coalesce(setting, 'unknown')])) AS setting
FROM coded
