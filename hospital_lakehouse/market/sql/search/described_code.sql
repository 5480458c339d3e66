-- The codes of the items whose description has every one of $words, commonest first.
WITH described AS (
    SELECT item_id, description, lower(strip_accents(description)) AS text
    FROM stg_charge_item
    WHERE list_bool_and([contains(text, lower(strip_accents(word))) FOR word IN $words])
),
coded AS (
    SELECT
        code_key, publisher_id, description,
        -- `ct` is in `injection` too, but an item that has it as a word is the better match.
        list_bool_and([
            regexp_matches(text, '\b' || regexp_escape(lower(strip_accents(word))))
            FOR word IN $words
        ]) AS begins_words,
        -- A revenue code names a department, and a local code is one hospital's.
        CASE WHEN code_type = 'RC' THEN 3 WHEN is_local THEN 2 WHEN code_type = 'NDC' THEN 1 ELSE 0
        END AS vagueness
    FROM keyed_code
    JOIN described USING (item_id)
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
