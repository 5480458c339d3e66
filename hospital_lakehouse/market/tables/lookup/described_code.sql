-- One row per publisher and code of the items whose descriptions have all of the words.
WITH described_item AS (
    SELECT
        item_id, description,
        list_bool_and([regexp_matches(folded, '\b' || regexp_escape(word)) FOR word IN words])
            AS begins_words,
        least(length(array_to_string(words, ' ')) / length(description), 1) AS fit
    FROM (SELECT *, lower(strip_accents(description)) AS folded FROM stg_charge_item),
        (SELECT list_distinct([lower(strip_accents(word)) FOR word IN $words]) AS words)
    WHERE list_bool_and([contains(folded, word) FOR word IN words])
),
coded AS (
    SELECT
        code_key, publisher_id, description, begins_words, fit,
        -- A revenue code names a department, and a local code is one hospital's.
        CASE WHEN code_type = 'RC' THEN 3 WHEN is_local THEN 2 WHEN code_type = 'NDC' THEN 1 ELSE 0
        END AS vagueness
    FROM keyed_code
    JOIN described_item USING (item_id)
    WHERE is_local OR has_shape
    QUALIFY vagueness = min(vagueness) OVER (PARTITION BY item_id)
)
SELECT
    code_key, publisher_id,
    arg_min(description, (NOT begins_words, -fit, description)) AS description,
    bool_or(begins_words) AS begins_words,
    max(fit) AS fit,
    min(vagueness) AS vagueness
FROM coded
GROUP BY code_key, publisher_id
