/*
grain = "One row per item or service."
scope = "items"
stated = "stated_item"
parsed_from = "raw_hospital_items"
key = "item_id"
ordinal = "item_ordinal"

[columns]
item_id = "VARCHAR: Key of the item, unique across publishers and files."
item_ordinal = "BIGINT: Place of the item in the file, from 0."
source_position = "BIGINT: The source_position of the raw row that first states this."
description = "VARCHAR: What the hospital calls the item."
drug_unit = "DECIMAL(38,10): Quantity of the drug that the prices are for."
drug_unit_text = "VARCHAR: That quantity as published. Template v2 allows any text."
drug_type = "VARCHAR: Unit of measure of drug_unit."

[contracts.drug_type_accepted]
rejects = "drug_type"
one_of = ["GR", "ME", "ML", "UN", "F2", "EA", "GM"]
alone_if = "true"

[contracts.amounts_positive]
positive = ["drug_unit"]
alone_if = "true"
*/
SELECT
    item_key(item_ordinal) AS item_id,
    item_ordinal,
    source_position,
    description,
    CASE WHEN is_v3() THEN measure(drug_unit, '') ELSE as_number(drug_unit) END AS drug_unit,
    stated_item.drug_unit AS drug_unit_text,
    respelled_drug_type(lower(stated_item.drug_type)) AS respelling,
    coalesce(respelling, upper(stated_item.drug_type)) AS drug_type,
    malformed
FROM stated_item
