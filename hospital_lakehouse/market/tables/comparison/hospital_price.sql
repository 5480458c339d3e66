/*
computed_once = true
*/
-- One row per hospital, service, type of price and plan class. Each insurer counts once. An
-- employer price is that of the large insurers, where any of them has one: they pay most of the
-- claims.
WITH gathered AS (
    SELECT
        publisher_id, code_key, setting, billing_class, modifiers, drug_unit, price_type,
        plan_class,
        min(description) AS description,
        bool_or(is_drug) IS TRUE AS is_drug,
        bool_or(is_estimate) IS TRUE AS is_estimate,
        min(low) AS low,
        max(high) AS high,
        coalesce(
            list(whole_price) FILTER (counted > 0 AND is_large AND plan_class = 'commercial'),
            list(whole_price) FILTER (counted > 0)) AS whole_prices,
        list_median(list(partial_price) FILTER (partial_contracts > 0)) AS partial_price,
        weighted_avg(paid_amount, paid_claims) AS paid_amount,
        sum(paid_claims)::BIGINT AS paid_claims,
        count(paid_claims) AS paid_insurers,
        any_value(paid_code) AS paid_code,
        any_value(paid_fault) AS paid_fault,
        coalesce(sum(stated_once), 0) AS stated_once,
        coalesce(sum(COLUMNS(
            '^(stated|not_in_dollars|placeholders|ambiguous|counted|\w+_contracts)$')), 0)::BIGINT
                AS '\0'
    FROM payer_price
    GROUP BY
        publisher_id, code_key, setting, billing_class, modifiers, drug_unit, price_type, plan_class
),
priced AS (
    SELECT *, list_median(whole_prices) AS whole_price FROM gathered
)
SELECT
    * EXCLUDE (whole_prices, whole_price),
    coalesce(whole_price, partial_price) AS median,
    -- A gross charge under half of what insurers pay is for a supply that is listed under the code.
    (
        whole_price IS NULL AND partial_price IS NOT NULL
        OR plan_class IS NULL AND whole_price IS NOT NULL
            AND 2 * max(whole_price) FILTER (price_type = 'gross charge') OVER same_service
                < max(whole_price) FILTER (price_type = 'negotiated' AND plan_class = 'commercial')
                    OVER same_service
    ) IS TRUE AS is_partial,
    coalesce(len(whole_prices), 0) AS insurers
FROM priced
WINDOW same_service
    AS (PARTITION BY publisher_id, code_key, setting, billing_class, modifiers, drug_unit)
