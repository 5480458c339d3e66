/*
grain = "One row per modifier that a charge group names, with the definition it resolves to."
scope = "items"
parent = "stg_charge_group"
key = "charge_modifier_id"
ordinal = "reference_ordinal"
expected_rows = "SELECT sum(len(modifier_codes)) FROM stg_charge_group"

[columns]
charge_modifier_id = "VARCHAR: Key of the reference."
charge_group_id = "stg_charge_group"
item_id = "stg_charge_item"
item_ordinal = "stg_charge_item"
group_ordinal = "stg_charge_group"
reference_ordinal = "BIGINT: Place among the group's modifiers, from 0."
source_position = "stg_charge_item"
code = "VARCHAR: The modifier as the group names it."
canonical_code = "stg_modifier"
resolution_status = "VARCHAR: exact, canonical, setting_mismatch or unresolved."
modifier_id = "VARCHAR: The definition that applies. One for the group's whole combination comes first."
modifier_setting = "VARCHAR: The setting of that definition."
candidate_modifier_settings = "VARCHAR[]: The settings of all definitions of the modifier, applicable or not."

[contracts.definition_exists]
says = "A resolved reference points at a published definition."
holds = "modifier_id IS NULL OR modifier_id IN (SELECT modifier_id FROM stg_modifier)"
*/
WITH reference AS (
    SELECT
        charge_group_id, item_id, item_ordinal, group_ordinal, source_position, setting,
        unnest(range(len(modifier_codes))) AS reference_ordinal,
        unnest(modifier_codes) AS code,
        array_to_string(modifier_codes, '|') AS combination
    FROM stg_charge_group
    WHERE len(modifier_codes) > 0
),
spelling AS (
    SELECT
        *,
        canonical_modifier(code) AS canonical_code,
        canonical_modifier(combination) AS canonical_combination
    FROM (SELECT DISTINCT code, combination, setting FROM reference)
),
candidate AS (
    SELECT
        spelling.*,
        {
            'id': definition.modifier_id,
            'setting': definition.setting,
            'is_exact': definition.code IN (spelling.code, spelling.combination)
        } AS definition,
        coalesce(definition.setting, 'both') IN ('both', spelling.setting)
            -- For a group of both settings, a definition for each is as good as one for both.
            OR spelling.setting = 'both' AND definition.setting = 'outpatient'
                AND definition.canonical_code IN (
                    SELECT canonical_code FROM stg_modifier WHERE setting = 'inpatient')
            AS applies,
        definition.canonical_code = canonical_combination AS covers_combination
    FROM (SELECT *, unnest(list_distinct([canonical_code, canonical_combination])) AS sought
          FROM spelling) AS spelling
    LEFT JOIN stg_modifier AS definition ON definition.canonical_code = sought
),
resolution AS (
    SELECT
        code, combination, setting, canonical_code,
        arg_max(definition, covers_combination) FILTER (applies) AS chosen,
        list_sort(list(definition.setting) FILTER (definition.id IS NOT NULL)) AS candidates
    FROM candidate
    GROUP BY ALL
)
SELECT
    concat(charge_group_id, '-m', reference_ordinal) AS charge_modifier_id,
    charge_group_id,
    item_id,
    item_ordinal,
    group_ordinal,
    reference_ordinal,
    source_position,
    reference.code,
    canonical_code,
    CASE
        WHEN chosen.is_exact THEN 'exact'
        WHEN chosen.id IS NOT NULL THEN 'canonical'
        WHEN candidates IS NOT NULL THEN 'setting_mismatch'
        ELSE 'unresolved'
    END AS resolution_status,
    chosen.id AS modifier_id,
    chosen.setting AS modifier_setting,
    coalesce(candidates, []) AS candidate_modifier_settings
FROM reference
JOIN resolution
    ON reference.code = resolution.code
    AND reference.combination = resolution.combination
    AND reference.setting IS NOT DISTINCT FROM resolution.setting
