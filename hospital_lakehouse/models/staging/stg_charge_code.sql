/*
grain = "One row per billing code of an item. No code is the primary one."
scope = "items"
stated = "stated_code"
parent = "stg_charge_item"
key = "charge_code_id"
ordinal = "code_ordinal"

[columns]
charge_code_id = "VARCHAR: Key of the code."
item_id = "stg_charge_item"
item_ordinal = "stg_charge_item"
code_ordinal = "BIGINT: Place among the item's codes, from 0. It implies no rank."
source_position = "stg_charge_item"
code = "VARCHAR: The code as published."
code_type = "VARCHAR: Its code set, in capitals."

[contracts.code_stated]
rejects = "code"
required = "true"

[contracts.code_type_accepted]
rejects = "code_type"
required = "true"
one_of = [
    "CPT", "HCPCS", "ICD", "DRG", "MS-DRG", "R-DRG", "S-DRG", "APS-DRG", "AP-DRG", "APR-DRG",
    "TRIS-DRG", "MS-LTC-DRG", "APC", "NDC", "HIPPS", "LOCAL", "EAPG", "CDT", "RC", "CDM", "CMG",
]
*/
WITH spelled AS (
    SELECT *, upper(code_type) AS stated_type,
        CASE WHEN stated_type NOT IN ('CPT', 'HCPCS', 'RC', 'CDM', 'NDC')
            THEN letters(code_type) END AS type_letters
    FROM stated_code
)
SELECT
    item_key(item_ordinal) AS item_id,
    concat(item_id, '-c', code_ordinal) AS charge_code_id,
    item_ordinal,
    code_ordinal,
    source_position,
    code,
    respelling,
    coalesce(respelling, stated_type) AS code_type,
    malformed
FROM (SELECT *, nullif(respelled_code_type(type_letters), stated_type) AS respelling FROM spelled)
