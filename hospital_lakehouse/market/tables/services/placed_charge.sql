/*
computed_once = true
*/
-- One row per charge group and service that it prices, for the codes asked for. A service is a code
-- in a setting and billing class, with the modifiers that change its price and, for a drug, its
-- unit.
WITH coded AS (
    SELECT
        * EXCLUDE (billing_class),
        coalesce(billing_class, 'both') = 'both' AS may_be_professional,
        unnest(if(billed_as = 'both', ['facility', 'professional'], [billed_as])) AS billing_class,
        -- Drugs, tracers and immune globulins. Hospitals also write `1 UN` on a stay, a scan or a
        -- vaccine, where it means nothing.
        regexp_matches(code_key,
            '^(NDC:|CDM:|LOCAL:|HCPCS:(J|Q[0-59]|A9[5-9]|C9[0-4]|S0[01]|P904)|CPT:90[23])')
            AS has_units
    FROM billed_charge
    JOIN (SELECT DISTINCT item_id, code_key, code_modifiers FROM keyed_code WHERE $codes)
        USING (item_id)
),
described AS (
    SELECT
        publisher_id, code_key, charge_group_id, description, gross_charge, discounted_cash,
        billing_class, may_be_professional, setting AS stated_setting,
        if(billed_as = 'both', 2, 1) AS billing_classes,
        nullif(array_to_string(list_sort(list_intersect(
            list_concat(modifier_codes, code_modifiers), [
            -- A part of the service, or more or less of it. A side, a therapist or a reason is not.
            '22', '26', '50', '51', '52', '53', '54', '55', '56', '73', '74', '78',
            -- An assistant, or a shared role.
            '62', '66', '80', '81', '82', 'AS', 'CO', 'CQ', 'QK', 'QX', 'QY',
            -- Rented or used equipment, and an off-campus department.
            'RR', 'UE', 'PN',
            -- The technical component is what a facility bills anyway.
            if(billing_class = 'facility', NULL, 'TC')
        ])), '|'), '') AS modifiers,
        if(has_units, drug_unit, NULL) AS drug_unit,
        has_units AND NOT contains(code_key, '@') AS is_drug,
        -- What was paid on a procedure's row need not be a whole claim of its APC.
        NOT code_key ^@ 'APC:' OR item_id NOT IN (
            SELECT item_id FROM stg_charge_code WHERE code_type IN ('CPT', 'HCPCS'))
                AS reports_claims
    FROM coded
),
placed AS (
    -- A service that is only ever priced for both settings stays `both`, which halves its rows.
    SELECT
        *,
        unnest(if(stated_setting = 'both' AND NOT always_both,
            ['inpatient', 'outpatient'], [coalesce(stated_setting, 'unknown')])) AS setting
    FROM (
        SELECT *, bool_and(stated_setting IS NOT DISTINCT FROM 'both') OVER same_service
            AS always_both
        FROM described
        WINDOW same_service
            AS (PARTITION BY publisher_id, code_key, billing_class, modifiers, drug_unit)
    )
)
SELECT
    *,
    -- Millions of rates are grouped far faster by one number than by six texts.
    dense_rank() OVER (
        ORDER BY code_key, publisher_id, setting, billing_class, modifiers, drug_unit) AS service_id
FROM placed
