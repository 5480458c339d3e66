-- Each pair of payers at a hospital, on the basket's services that both price there. These are
-- sums, so that they can be computed for a few codes at a time.
WITH priced AS MATERIALIZED (
    SELECT
        run_id, plan_class, payer, service_id, setting, weight, is_doubtful, ln(median) AS log_price
    FROM payer_price
    JOIN basket USING (code_key, setting)
    WHERE price_type = 'negotiated' AND billing_class = 'facility' AND modifiers IS NULL
        AND no_vote_reason IS NULL
)
SELECT
    one.run_id, plan_class, one.payer, other.payer AS other_payer,
    one.is_doubtful OR other.is_doubtful AS has_doubt,
    sum(one.weight * (one.log_price - other.log_price)) AS weighted_log_ratios,
    sum(one.weight) AS weights,
    count(*) AS services
FROM priced AS one
JOIN priced AS other USING (service_id, setting, plan_class)
WHERE one.payer <> other.payer
GROUP BY ALL
