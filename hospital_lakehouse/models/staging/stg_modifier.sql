/*
grain = "One row per modifier definition."
scope = "modifiers"
stated = "stated_modifier"
parsed_from = "raw_modifier_information"
key = "modifier_id"
ordinal = "modifier_ordinal"

[columns]
modifier_id = "VARCHAR: Key of the definition."
modifier_ordinal = "BIGINT: Place of the definition in the file, from 0."
source_position = "stg_charge_item"
code = "VARCHAR: The modifier as published. 50|62 defines a combination."
canonical_code = "VARCHAR: The modifier in NFKC, trimmed and case-folded; a combination is sorted."
description = "VARCHAR: What the modifier means."
setting = "VARCHAR: Where the definition applies. NULL and both mean everywhere."

[contracts.modifier_coded]
rejects = "code"
required = "true"

[contracts.setting_accepted]
rejects = "setting"
one_of = ["inpatient", "outpatient", "both"]

[contracts.definitions_disjoint]
rejects = "code"
reported_as = "modifiers_overlap"  # CMS allows it, so it is no error
says = "must have one definition for each setting"
holds = """
modifier_ordinal NOT IN (
    SELECT this.modifier_ordinal
    FROM stg_modifier AS this JOIN stg_modifier AS other USING (canonical_code)
    WHERE this.modifier_ordinal <> other.modifier_ordinal
        AND (this.setting = other.setting
            OR 'both' IN (coalesce(this.setting, 'both'), coalesce(other.setting, 'both'))))"""
*/
SELECT
    modifier_key(modifier_ordinal) AS modifier_id,
    modifier_ordinal,
    source_position,
    code,
    canonical_modifier(code) AS canonical_code,
    description,
    lower(setting) AS setting,
    malformed
FROM stated_modifier
