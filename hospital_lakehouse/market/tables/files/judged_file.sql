-- Each file, with how many of its prices for common services are implausible. Medicare's rates
-- decide that. Without them, the median of three hospitals or more does.
WITH beside_others AS (
    SELECT publisher_id, median / median(median) OVER same_segment AS ratio
    FROM common_price
    WHERE NOT $has_medicare AND median IS NOT NULL AND plan_class IS NOT NULL
    WINDOW same_segment AS (
        PARTITION BY code_key, setting, billing_class, modifiers, drug_unit, price_type, plan_class)
    QUALIFY count(*) OVER same_segment >= 3
)
SELECT
    run_file.*,
    if($has_medicare, medicare_prices, coalesce(market_prices, 0)) AS judged_prices,
    if($has_medicare, medicare_faults, coalesce(market_faults, 0)) AS implausible_prices,
    judged_prices < 10 OR implausible_prices < 0.1 * judged_prices AS is_usable
FROM run_file
LEFT JOIN (
    SELECT
        publisher_id,
        count(*) AS market_prices,
        count(*) FILTER (ratio NOT BETWEEN 0.05 AND 20) AS market_faults
    FROM beside_others
    GROUP BY publisher_id
) USING (publisher_id)
