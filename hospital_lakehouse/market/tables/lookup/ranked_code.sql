-- The codes in described_code, the likeliest first. `ct` is in `injection` too, but a description
-- in which it begins a word is the better match. Then a code counts for more the more of its
-- descriptions the words fill, and the more hospitals have negotiated a price for it.
WITH pricing AS (
    SELECT code_key, count(DISTINCT publisher_id) FILTER (plan_class IS NOT NULL) AS hospitals
    FROM contract
    WHERE price IS NOT NULL
    GROUP BY code_key
)
SELECT
    code_key,
    arg_min(description, (NOT begins_words, -fit, description)) AS description,
    greatest(max(pricing.hospitals), count(*)) AS hospitals
FROM described_code
LEFT JOIN pricing USING (code_key)
WHERE pricing.hospitals IS NOT NULL OR vagueness = 2
GROUP BY code_key
ORDER BY
    bool_or(begins_words) DESC,
    min(vagueness) = 3,
    sum(fit) * (1 + coalesce(max(pricing.hospitals), 0)) DESC,
    min(vagueness),
    code_key
