/*
grain = "One row per element of modifier_information, or per CSV row with a modifier and no code."
scope = "modifier_text"
expected_rows = "SELECT count(*) FROM stated_modifier_text"

[columns]
source_position = "raw_hospital_items"
raw_text = "raw_hospital_items"
raw_sha256 = "raw_hospital_items"

[contracts.raw_hash_matches]
says = "The hash is that of the text."
holds = "raw_sha256 IS NOT DISTINCT FROM sha256(raw_text)"

[contracts.positions_unique]
says = "No element is kept twice."
breaches = "SELECT source_position FROM raw_modifier_information GROUP BY ALL HAVING count(*) > 1"
*/
SELECT source_position, raw_text, raw_sha256
FROM stated_modifier_text
