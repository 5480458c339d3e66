/*
grain = "One row per service, type of price and plan class: the median of the contracts' prices."
kind = "stored"

[columns]
code_key = "price_comparison"
service_id = "service"
price_type = "price_comparison"
plan_class = "price_comparison"
low = "price_comparison"
median = "price_comparison"
high = "price_comparison"
is_below_own_medicare = "BOOLEAN: Whether it is well below what Medicare plans pay the hospital."
stated = "price_comparison"
stated_for_both = "contract"
not_in_dollars = "price_comparison"
placeholders = "price_comparison"
ambiguous = "price_comparison"
repeats = "price_comparison"
counted = "price_comparison"
ambiguous_contracts = "price_comparison"
*/
SELECT
    code_key, service_id, price_type, plan_class,
    min(price) AS low,
    -- The aggregate `median` fills the disk if it has to spill, and a list does not.
    list_median(list(price)) AS median,
    max(price) AS high,
    median < 0.8 * any_value(own_medicare_price) AS is_below_own_medicare,
    sum(stated)::BIGINT AS stated,
    sum(stated_for_both)::BIGINT AS stated_for_both,
    sum(stated - in_dollars)::BIGINT AS not_in_dollars,
    sum(in_dollars - priced)::BIGINT AS placeholders,
    sum(if(price IS NULL, priced, 0))::BIGINT AS ambiguous,
    sum(if(price IS NULL, 0, priced - 1))::BIGINT AS repeats,
    count(price) AS counted,
    count(low) - count(price) AS ambiguous_contracts
FROM contract
LEFT JOIN own_medicare_price USING (service_id)
GROUP BY code_key, service_id, price_type, plan_class
