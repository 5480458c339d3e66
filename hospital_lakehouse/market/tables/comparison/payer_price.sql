-- One row per hospital's price and payer: the median of that payer's contracts. It is judged by
-- itself, since one payer's price may be a token, or doubtful, where the hospital's is not.
WITH gathered AS (
    SELECT
        code_key, service_id, price_type, plan_class, payer,
        min(price) AS payer_low,
        -- The aggregate `median` fills the disk if it has to spill, and a list does not.
        list_median(list(price)) AS payer_median,
        max(price) AS payer_high,
        count(price) AS contracts
    FROM priced_contract
    GROUP BY code_key, service_id, price_type, plan_class, payer
),
judged AS (
    SELECT
        * EXCLUDE (low, median, high, no_vote_reason, is_doubtful),
        payer_low AS low, payer_median AS median, payer_high AS high,
        coalesce(no_vote_reason, CASE
            WHEN payer_median * 20 < coalesce(typical_price, median) THEN 'far_below_market'
            WHEN payer_median > coalesce(typical_price, median) * 20 THEN 'far_above_market'
        END) AS no_vote_reason
    FROM gathered
    JOIN price_comparison USING (code_key, service_id, price_type, plan_class)
)
SELECT
    judged.*,
    -- The rule of `price_comparison`.
    (
        price_type = 'negotiated' AND plan_class = 'commercial' AND no_vote_reason IS NULL
        AND (median < 0.8 * own_medicare_price OR median * 2 < medicare_rate)
        AND median <= coalesce(market_median, median)
    ) IS TRUE AS is_doubtful
FROM judged
LEFT JOIN own_medicare_price USING (service_id)
