-- The codes of the items in described_item, commonest first. `ct` is in `injection` too, but an
-- item in which it begins a word is the better match.
WITH coded AS (
    SELECT
        code_key, publisher_id, description, begins_words,
        -- A revenue code names a department, and a local code is one hospital's.
        CASE WHEN code_type = 'RC' THEN 3 WHEN is_local THEN 2 WHEN code_type = 'NDC' THEN 1 ELSE 0
        END AS vagueness
    FROM keyed_code
    JOIN described_item USING (item_id)
    QUALIFY vagueness = min(vagueness) OVER (PARTITION BY item_id)
)
SELECT
    code_key,
    arg_min(description, (NOT begins_words, length(description), description)) AS description,
    count(DISTINCT publisher_id) AS hospitals
FROM coded
GROUP BY code_key
ORDER BY bool_or(begins_words) DESC, hospitals DESC, min(vagueness), min(length(coded.description)),
    code_key
LIMIT $most
