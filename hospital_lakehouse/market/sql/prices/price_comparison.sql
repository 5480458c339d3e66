-- Each hospital's figures, beside the percentiles of all hospitals' medians.
WITH priced AS MATERIALIZED (
    SELECT * FROM hospital_price JOIN voter USING (run_id)
),
votes AS (
    SELECT
        code_key, setting, billing_class, modifiers, drug_unit, price_type,
        count(*) AS market_hospitals,
        list_sort(list(median)) AS medians
    FROM priced
    WHERE median IS NOT NULL AND same_file_as IS NULL
    GROUP BY ALL
),
market AS (
    SELECT
        * EXCLUDE (medians),
        CASE WHEN market_hospitals >= 3 THEN [
            (medians[place // 100 + 1] * (100 - place % 100)
                + medians[place // 100 + 2] * (place % 100)) * 0.01
            FOR place IN [percent * (market_hospitals - 1) FOR percent IN [10, 25, 50, 75, 90]]
        ]::DECIMAL(38, 10)[] END AS percentiles
    FROM votes
)
SELECT
    priced.code_key, description,
    priced.setting, priced.billing_class, priced.modifiers, priced.drug_unit, priced.price_type,
    publisher_id, hospital_name, state, effective_date, same_file_as,
    low, median, high,
    coalesce(market_hospitals, 0) AS market_hospitals,
    percentiles[1] AS market_p10,
    percentiles[2] AS market_p25,
    percentiles[3] AS market_median,
    percentiles[4] AS market_p75,
    percentiles[5] AS market_p90,
    stated, not_in_dollars, placeholders, ambiguous, repeats, counted, ambiguous_contracts
FROM priced
LEFT JOIN market
    ON priced.code_key = market.code_key
    AND priced.setting = market.setting
    AND priced.price_type = market.price_type
    AND priced.billing_class IS NOT DISTINCT FROM market.billing_class
    AND priced.modifiers IS NOT DISTINCT FROM market.modifiers
    AND priced.drug_unit IS NOT DISTINCT FROM market.drug_unit
