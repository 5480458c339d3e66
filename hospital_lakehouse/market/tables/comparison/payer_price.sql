/*
computed_once = true
*/
-- One row per hospital, service, type of price, plan class and insurer: the median of its contracts
-- that are not partial, and what its claims were paid.
WITH evidence AS (
    -- Amounts on a CPT or HCPCS row mean different things at different hospitals, so an APC's come
    -- first.
    SELECT contract.*, if(has_apc AND billing_class = 'facility', NULL, code_key) AS paid_code
    FROM contract
    LEFT JOIN (SELECT DISTINCT publisher_id, code_key, setting, true AS has_apc FROM apc_claim)
        USING (publisher_id, code_key, setting)
    UNION ALL BY NAME
    FROM apc_claim
),
counted AS (
    SELECT
        *,
        if(is_partial OR is_repeat, NULL, price) AS whole_price,
        if(is_partial AND NOT is_repeat, price, NULL) AS partial_price,
        if(paid_code IS NULL OR paid_fault = 'unlike_rates', NULL, paid_claims) AS claims
    FROM evidence
)
SELECT
    publisher_id, code_key, setting, billing_class, modifiers, drug_unit, price_type, plan_class,
    insurer AS payer,
    min(description) AS description,
    bool_or(is_large) AS is_large,
    bool_or(is_drug) AS is_drug,
    bool_or(is_estimate) AS is_estimate,
    min(whole_price) AS low,
    -- The aggregate `median` fills the disk if it has to spill, and a list does not.
    list_median(list(whole_price)) AS whole_price,
    max(whole_price) AS high,
    list_median(list(partial_price) FILTER (partial_price IS NOT NULL)) AS partial_price,
    weighted_avg(paid_amount, claims) AS paid_amount,
    sum(claims)::BIGINT AS paid_claims,
    any_value(paid_code) FILTER (claims > 0) AS paid_code,
    any_value(paid_fault) FILTER (claims > 0) AS paid_fault,
    count(whole_price) AS counted,
    count(partial_price) AS partial_contracts,
    count(low) - count(price) AS ambiguous_contracts,
    sum(stated)::BIGINT AS stated,
    sum(stated_once) AS stated_once,
    sum(stated - in_dollars)::BIGINT AS not_in_dollars,
    sum(in_dollars - priced)::BIGINT AS placeholders,
    sum(if(price IS NULL, priced, 0))::BIGINT AS ambiguous
FROM counted
GROUP BY
    publisher_id, code_key, setting, billing_class, modifiers, drug_unit, price_type, plan_class,
    insurer
