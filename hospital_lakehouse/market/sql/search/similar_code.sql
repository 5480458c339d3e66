-- The codes in similar_price that are nearest to $code, and of those the commonest.
SELECT code_key
FROM similar_price
GROUP BY code_key
ORDER BY levenshtein(split_part(code_key, ':', 2), $code), count(DISTINCT run_id) DESC, code_key
LIMIT $most
