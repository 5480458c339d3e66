-- One row per service, type of price and plan class: the percentiles of the hospitals' votes.
WITH offered AS (
    SELECT code_key, market_key, any_value(is_drug) AS is_drug, list(median) AS prices
    FROM benchmarked_price
    WHERE median IS NOT NULL AND medicare_fault IS NULL AND is_usable AND same_file_as IS NULL
    GROUP BY code_key, market_key
),
bounded AS (
    SELECT
        *,
        CASE WHEN len(prices) >= 3 THEN list_median(prices) END AS typical_price,
        -- One hospital's `1 EA` is a milligram, and another's a vial or a pack.
        CASE WHEN is_drug AND len(prices) >= 3
            THEN list_aggregate(prices, 'quantile_disc', 0.9)
                > 10 * list_aggregate(prices, 'quantile_disc', 0.1)
            ELSE false
        END AS units_differ
    FROM offered
),
voted AS (
    SELECT
        *,
        [
            price FOR price IN prices
            IF NOT units_differ
                AND (price * 20 < typical_price OR price > typical_price * 20) IS NOT TRUE
        ] AS votes
    FROM bounded
)
SELECT
    code_key, market_key, units_differ,
    if(units_differ, NULL, typical_price) AS typical_price,
    len(votes) AS market_hospitals,
    CASE WHEN market_hospitals >= 3
        THEN list_aggregate(votes, 'quantile_cont', [0.1, 0.25, 0.5, 0.75, 0.9])
    END AS percentiles
FROM voted
