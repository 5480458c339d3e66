/*
grain = "One row per cell that was set aside alone, or per staging row, for its own fault or with its parent."
scope = "file"
expected_rows = "SELECT count(*) FROM rejection"

[columns]
model = "VARCHAR: The staging model that the row would have been in."
row_id = "VARCHAR: The key that it would have had."
ordinal = "BIGINT: The ordinal that it would have had."
source_position = "stg_charge_item"
place = "VARCHAR: Where it stands in the file."
field = "VARCHAR: The cell that was set aside alone, and is NULL in its row. NULL where the whole row was."
contract = "VARCHAR: The contract that was broken."
reason = "VARCHAR: What was wrong, with the value."
caused_by = "VARCHAR: Key of the row that broke the contract. It is row_id if this row did."
stated_json = "VARCHAR: The row's fields as published, as JSON."
*/
SELECT model, row_id, ordinal, source_position, place, field, contract, reason, caused_by,
    stated_json
FROM rejection
