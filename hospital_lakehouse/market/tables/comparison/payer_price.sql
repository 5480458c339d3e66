-- One row per hospital's price and payer: the median of that payer's contracts. A payer that the
-- rules do not know goes by its published name.
WITH gathered AS (
    SELECT
        code_key, service_id, price_type, plan_class,
        coalesce(payer, payer_name) AS payer,
        min(price) AS payer_low,
        median(price) AS payer_median,
        max(price) AS payer_high,
        count(price) AS contracts
    FROM contract
    JOIN contract_plan USING (plan_id, plan_class)
    WHERE price IS NOT NULL
    GROUP BY code_key, service_id, price_type, plan_class, coalesce(payer, payer_name)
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
