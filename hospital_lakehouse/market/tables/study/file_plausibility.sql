-- One row per run: how many of its prices from rates have a figure, and how many are implausible.
-- A revenue code names a department, so its prices differ with no fault of the file's.
SELECT
    run_id,
    count(*) AS prices,
    count(median) AS figured_prices,
    count(median) FILTER (typical_price IS NOT NULL OR medicare_rate IS NOT NULL) AS judged_prices,
    count(*) FILTER (starts_with(no_vote_reason, 'far_')) AS implausible_prices
FROM price_comparison
WHERE price_type NOT IN ('gross charge', 'cash price') AND NOT starts_with(code_key, 'RC:')
GROUP BY run_id
