-- One row per service, type of price and plan class: the percentiles of the hospitals' prices.
WITH offered AS (
    SELECT code_key, segment_id, any_value(is_drug) AS is_drug, list(median) AS prices
    FROM benchmarked_price
    SEMI JOIN counted_file USING (publisher_id)
    WHERE median IS NOT NULL AND NOT (is_partial OR is_far_below_paid) AND medicare_fault IS NULL
        -- A revenue code is a department, with any number of services.
        AND NOT code_key ^@ 'RC:'
    GROUP BY code_key, segment_id
),
bounded AS (
    SELECT
        code_key, segment_id, prices,
        CASE WHEN len(prices) >= 3 THEN list_median(prices) END AS typical_price,
        -- One hospital's `1 EA` is a milligram, and another's a vial or a pack.
        if(is_drug, 5, 20) AS widest_ratio,
        [
            price FOR price IN prices
            IF (price * widest_ratio < typical_price OR price > typical_price * widest_ratio)
                IS NOT TRUE
        ] AS plausible,
        is_drug AND 2 * len(plausible) <= len(prices) AS units_differ
    FROM offered
)
SELECT
    code_key, segment_id, typical_price, widest_ratio, units_differ,
    if(units_differ, 0, len(plausible)) AS market_hospitals,
    CASE WHEN market_hospitals >= 3
        THEN list_aggregate(plausible, 'quantile_cont', [0.1, 0.25, 0.5, 0.75, 0.9])
    END AS percentiles
FROM bounded
