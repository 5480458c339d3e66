/*
grain = "One row per publisher: how far its current file can be trusted."
kind = "mart"

[columns]
publisher_id = "price_comparison"
hospital_name = "price_comparison"
state = "price_comparison"
effective_date = "price_comparison"
age_days = "BIGINT: Days since that date. In the mart, as of its last refresh."
rules_broken = "BIGINT: How many of CMS's rules the file breaks: its findings of severity error."
rates = "BIGINT: How many rates it states."
dollar_share = "DOUBLE: The share of them that are in dollars, and no placeholder."
known_class_share = "DOUBLE: The share of them whose plan class is known."
prices = "BIGINT: Its negotiated, per diem and allowed prices for the common services."
judged_prices = "BIGINT: Those that Medicare's rates can judge or, without them, a market."
implausible_share = "DOUBLE: The share of the judged prices that are implausible."
usable_share = "DOUBLE: The share of its prices with a plausible figure. 0 in an unusable file."
is_usable = "BOOLEAN: False if a tenth or more of at least ten judged prices are implausible."
same_file_as = "price_comparison"
display_name = "price_comparison"
city = "price_comparison"
no_share_reason = "VARCHAR: Why there is no usable share, in words."
*/
SELECT
    *,
    current_date - effective_date AS age_days,
    dollar_rates / nullif(rates, 0) AS dollar_share,
    coalesce(classed_rates, 0) / nullif(rates, 0) AS known_class_share,
    implausible_prices / nullif(judged_prices, 0) AS implausible_share,
    if(is_usable, figured_prices - implausible_prices, 0) / nullif(prices, 0) AS usable_share,
    CASE
        WHEN rates = 0 THEN 'It states no rates.'
        WHEN prices = 0 THEN 'It has no rate for any of the common services.'
    END AS no_share_reason
FROM current_file
LEFT JOIN (
    SELECT
        publisher_id,
        sum(dollar_rates) AS dollar_rates,
        sum(rates) FILTER (plan_class <> 'unknown') AS classed_rates
    FROM run_plan
    GROUP BY publisher_id
) USING (publisher_id)
