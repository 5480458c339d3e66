/*
grain = "One row per element of standard_charge_information, or per CSV row that is not a modifier definition."
scope = "item_text"
expected_rows = "SELECT count(*) FROM stated_item_text"

[columns]
source_position = "BIGINT: Index in the JSON array, from 0, or row number in the CSV file, from 1."
raw_text = "VARCHAR: The element or row exactly as published, in UTF-8."
raw_sha256 = "VARCHAR: SHA-256 of raw_text."

[contracts.raw_hash_matches]
says = "The hash is that of the text."
holds = "raw_sha256 IS NOT DISTINCT FROM sha256(raw_text)"

[contracts.positions_unique]
says = "No element is kept twice."
breaches = "SELECT source_position FROM raw_hospital_items GROUP BY ALL HAVING count(*) > 1"
*/
SELECT source_position, raw_text, raw_sha256
FROM stated_item_text
