/*
grain = "One row per service, type of price, plan class and publisher, beside the market's figures."
kind = "mart"

[columns]
code_key = "VARCHAR: The code set and the code, such as CPT:70551."
description = "VARCHAR: The first of the hospital's descriptions."
setting = "VARCHAR: inpatient or outpatient. A price for both is in each."
billing_class = "VARCHAR: facility, professional or both. It is facility where none is stated."
modifiers = "VARCHAR: The modifiers that change a price, sorted and joined by bars."
drug_unit = "VARCHAR: The quantity of a drug and its unit, such as 2.5 ML."
price_type = "VARCHAR: negotiated, per diem, allowed, gross charge or cash price."
plan_class = "VARCHAR: commercial, medicare, medicaid, other or unknown. Gross and cash have none."
publisher_id = "VARCHAR: The series of files that the prices come from."
hospital_name = "VARCHAR: The hospital's legal name."
state = "VARCHAR: The state that licenses it."
effective_date = "DATE: The date of its current file."
same_file_as = "VARCHAR: The publisher that votes for this one, having the same file or hospital."
low = "DECIMAL(18,6): The lowest of the contracts' prices."
median = "DECIMAL(18,6): Their median: the hospital's price, and its vote."
high = "DECIMAL(18,6): The highest."
no_vote_reason = """VARCHAR: NULL if the price votes. Otherwise no_amount, ambiguous, \
far_below_market, far_above_market, far_below_medicare, far_above_medicare, unusable_file, \
same_hospital or units_differ."""
is_doubtful = """BOOLEAN: A commercial price that votes, but may be for only a part of the \
service: it is under 80% of the hospital's own Medicare price, or under half of Medicare's rate, and \
not above the market's median."""
market_hospitals = "BIGINT: How many hospitals vote on this service, type of price and class."
market_p10 = "DECIMAL(18,6): The 10th percentile of three or more votes."
market_p25 = "DECIMAL(18,6): Their 25th percentile."
market_median = "DECIMAL(18,6): Their median."
market_p75 = "DECIMAL(18,6): Their 75th percentile."
market_p90 = "DECIMAL(18,6): Their 90th percentile."
medicare_rate = "DECIMAL(18,6): Medicare's national, unadjusted rate, where a benchmark has one."
medicare_year = "INTEGER: The year of that rate."
percent_of_medicare = "DOUBLE: The price as a percentage of that national, unadjusted rate."
stated = "BIGINT: Prices stated. The next five columns add up to this."
not_in_dollars = "BIGINT: Left out: a percentage or an algorithm, with no allowed amount."
placeholders = "BIGINT: Left out: a cent or less, or nine 9s or more."
ambiguous = "BIGINT: Left out: their contract's highest amount is over three times its lowest."
repeats = "BIGINT: Further amounts of a contract that is counted."
counted = "BIGINT: Contracts, or distinct list prices, behind the figures."
ambiguous_contracts = "BIGINT: Contracts that are ambiguous."
*/
SELECT
    * EXCLUDE (market_hospitals),
    CASE
        WHEN median IS NULL THEN if(ambiguous > 0, 'ambiguous', 'no_amount')
        WHEN median * 20 < typical_price THEN 'far_below_market'
        WHEN median > typical_price * 20 THEN 'far_above_market'
        WHEN medicare_fault IS NOT NULL THEN medicare_fault
        WHEN NOT is_usable THEN 'unusable_file'
        WHEN same_file_as IS NOT NULL THEN 'same_hospital'
        WHEN units_differ THEN 'units_differ'
    END AS no_vote_reason,
    -- Commercial plans seldom pay less than Medicare does for the same thing.
    (
        price_type = 'negotiated' AND plan_class = 'commercial' AND no_vote_reason IS NULL
        AND (is_below_own_medicare OR median * 2 < medicare_rate)
        AND median <= coalesce(percentiles[3], median)
    ) IS TRUE AS is_doubtful,
    coalesce(market_hospitals, 0) AS market_hospitals,
    percentiles[1] AS market_p10,
    percentiles[2] AS market_p25,
    percentiles[3] AS market_median,
    percentiles[4] AS market_p75,
    percentiles[5] AS market_p90,
    round(100 * median / medicare_rate, 1) AS percent_of_medicare
FROM benchmarked_price
LEFT JOIN market_price USING (code_key, market_key)
