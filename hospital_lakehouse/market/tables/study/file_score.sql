/*
grain = "One row per publisher: how far its current file can be trusted."
kind = "mart"

[columns]
publisher_id = "price_comparison"
hospital_name = "price_comparison"
state = "price_comparison"
effective_date = "price_comparison"
age_days = "BIGINT: Days since that date. In the mart, as of its last rebuild."
rules_broken = "BIGINT: How many of CMS's rules the file breaks: its findings of severity error."
rates = "BIGINT: How many rates it states."
dollar_share = "DOUBLE: The share of them that are in dollars, and no placeholder."
known_class_share = "DOUBLE: The share of them whose plan class is known."
prices = "BIGINT: Its negotiated, per diem and allowed prices, on standard codes but revenue codes."
judged_prices = "BIGINT: Those that a market or a benchmark can judge."
implausible_share = "DOUBLE: The share of the judged prices that are implausible."
usable_share = "DOUBLE: The share of its prices with a plausible figure. 0 in an unusable file."
is_usable = "BOOLEAN: False if a quarter or more of at least ten judged prices are implausible."
same_file_as = "price_comparison"
*/
SELECT
    *,
    current_date - effective_date AS age_days,
    dollar_rates / nullif(rates, 0) AS dollar_share,
    classed_rates / nullif(rates, 0) AS known_class_share,
    implausible_prices / nullif(judged_prices, 0) AS implausible_share,
    if(is_usable AND prices > 0, (figured_prices - implausible_prices) / prices, 0) AS usable_share
FROM current_file
