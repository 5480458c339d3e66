-- Codes to suggest for one that no file has: those that begin like it.
SELECT code_key
FROM keyed_code
WHERE NOT is_local AND starts_with(split_part(code_key, ':', 2), left($code, -2))
GROUP BY code_key
ORDER BY levenshtein(split_part(code_key, ':', 2), $code), count(DISTINCT publisher_id) DESC, code_key
LIMIT $most
