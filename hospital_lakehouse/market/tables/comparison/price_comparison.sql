/*
grain = "One row per service, type of price, plan class and publisher, beside the market's figures."
kind = "mart"

[columns]
code_key = "VARCHAR: The code set and the code, such as CPT:70551."
description = "VARCHAR: The first of the hospital's descriptions."
setting = "VARCHAR: inpatient or outpatient. A price for both is in each."
billing_class = "VARCHAR: facility or professional. A price for both is in each."
modifiers = "VARCHAR: The modifiers that change a price, sorted and joined by bars."
drug_unit = "VARCHAR: The quantity of a drug and its unit, such as 2.5 ML."
price_type = "VARCHAR: negotiated, per diem, allowed, gross charge or cash price."
plan_class = "VARCHAR: As in `plan`. Gross charges and cash prices have none."
publisher_id = "VARCHAR: The series of files that the prices come from."
hospital_name = "VARCHAR: The hospital's legal name."
state = "VARCHAR: Its state."
effective_date = "DATE: The date of its current file."
same_file_as = "VARCHAR: The publisher that is counted instead, having the same file or hospital."
low = "DECIMAL(18,6): The lowest price of the contracts that are not partial."
median = """DECIMAL(18,6): The hospital's price: the median of its insurers' prices, and for \
employer plans of the large insurers'."""
high = "DECIMAL(18,6): The highest."
no_vote_reason = """VARCHAR: NULL if the price counts in the market. Otherwise no_amount, \
ambiguous, far_below_market, far_above_market, far_below_medicare, far_above_medicare, \
far_below_paid, units_differ, partial, unusable_file, same_hospital or revenue_code."""
is_doubtful = "BOOLEAN: The same as is_partial."
market_hospitals = "BIGINT: How many hospitals count for this service, type of price and class."
market_p10 = "DECIMAL(18,6): The 10th percentile of their prices, if there are three or more."
market_p25 = "DECIMAL(18,6): The 25th percentile."
market_median = "DECIMAL(18,6): The median."
market_p75 = "DECIMAL(18,6): The 75th percentile."
market_p90 = "DECIMAL(18,6): The 90th percentile."
medicare_rate = "DECIMAL(18,6): Medicare's national, unadjusted rate, where a benchmark has one."
medicare_year = "INTEGER: The year of that rate."
percent_of_medicare = "DOUBLE: The price as a percent of that national rate."
stated = "BIGINT: Prices stated. The next five columns and partial_contracts add up to this."
not_in_dollars = "BIGINT: Left out: a percentage or an algorithm, with no allowed amount."
placeholders = "BIGINT: Left out: a cent or less, or nine 9s or more."
ambiguous = "BIGINT: Left out: their contract's highest amount is over three times its lowest."
repeats = "BIGINT: Further amounts or names of one contract."
counted = "BIGINT: Contracts with a price that is not partial."
ambiguous_contracts = "BIGINT: Contracts that are ambiguous."
display_name = "VARCHAR: The name that people know the hospital by."
city = "VARCHAR: Its city."
service_line = "VARCHAR: The service's line, such as imaging, or other."
own_medicare_rate = "DECIMAL(18,6): What Medicare would pay this hospital."
percent_of_own_medicare = "DOUBLE: The price as a percent of that."
insurers = "BIGINT: How many insurers' prices the median is of."
is_partial = "BOOLEAN: Whether the hospital has only prices too low to be for the whole service."
partial_contracts = "BIGINT: Contracts that are left out as partial."
partial_price = "DECIMAL(18,6): Their median, by insurer."
is_estimate = "BOOLEAN: Whether an allowed amount is an estimate, with no claims behind it."
paid_amount = "DECIMAL(18,6): The median allowed amounts of past claims, averaged by their counts."
paid_claims = "BIGINT: How many claims that is. A count of `1 through 10` is taken as 3."
paid_code = """VARCHAR: The code that they are reported under. An MS-DRG or APC covers the whole \
claim."""
*/
SELECT
    * EXCLUDE (market_hospitals),
    CASE
        WHEN median IS NULL THEN if(ambiguous > 0, 'ambiguous', 'no_amount')
        WHEN is_drug AND (units_differ OR median * widest_ratio < typical_price
            OR median > typical_price * widest_ratio) THEN 'units_differ'
        WHEN median * widest_ratio < typical_price THEN 'far_below_market'
        WHEN median > typical_price * widest_ratio THEN 'far_above_market'
        WHEN medicare_fault IS NOT NULL THEN medicare_fault
        WHEN is_partial THEN 'partial'
        WHEN is_far_below_paid THEN 'far_below_paid'
        WHEN file_fault IS NOT NULL THEN file_fault
        WHEN code_key ^@ 'RC:' THEN 'revenue_code'
    END AS no_vote_reason,
    is_partial AS is_doubtful,
    stated - not_in_dollars - placeholders - ambiguous - counted - partial_contracts AS repeats,
    coalesce(market_hospitals, 0) AS market_hospitals,
    percentiles[1] AS market_p10,
    percentiles[2] AS market_p25,
    percentiles[3] AS market_median,
    percentiles[4] AS market_p75,
    percentiles[5] AS market_p90,
    round(100 * median / medicare_rate, 1) AS percent_of_medicare,
    round(100 * median / own_medicare_rate, 1) AS percent_of_own_medicare
FROM benchmarked_price
JOIN current_file USING (publisher_id)
LEFT JOIN market_price USING (code_key, segment_id)
