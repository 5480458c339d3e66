-- What became of the negotiated rates, for the funnel.
SELECT
    code_key, stated, not_in_dollars, placeholders, ambiguous, repeats,
    if(same_file_as IS NOT NULL, counted, 0) AS shared_file,
    if(same_file_as IS NULL AND market_median IS NULL, counted, 0) AS too_few_hospitals
FROM price_comparison
WHERE price_type NOT IN ('gross charge', 'cash price')
