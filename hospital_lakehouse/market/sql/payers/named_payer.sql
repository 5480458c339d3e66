-- Each published name, and the payer that an alias gives it. Only a whole name matches; letter
-- case, accents, spaces, punctuation and a trailing ` [record number]` mean nothing.
WITH spelling AS (
    SELECT *, regexp_replace(lower(strip_accents(name)), '\[\d+\]\s*$|[^\pL\pN]', '', 'g') AS key
    FROM (
        SELECT DISTINCT payer_name AS name, NULL AS payer, NULL AS precedence FROM payer_spelling
        UNION ALL
        SELECT alias, payer, precedence FROM payer_alias
    )
)
SELECT name AS payer_name, key, arg_max(payer, precedence) OVER (PARTITION BY key) AS payer
FROM spelling
QUALIFY precedence IS NULL
