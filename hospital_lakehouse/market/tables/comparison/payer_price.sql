-- One row per hospital's price and payer: the median of that payer's contracts.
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
)
SELECT
    * EXCLUDE (low, median, high, no_vote_reason),
    payer_low AS low, payer_median AS median, payer_high AS high,
    -- One payer's price may be a token where the hospital's is not.
    coalesce(no_vote_reason, CASE
        WHEN payer_median * 20 < coalesce(typical_price, median) THEN 'far_below_market'
        WHEN payer_median > coalesce(typical_price, median) * 20 THEN 'far_above_market'
    END) AS no_vote_reason
FROM gathered
JOIN price_comparison USING (code_key, service_id, price_type, plan_class)
