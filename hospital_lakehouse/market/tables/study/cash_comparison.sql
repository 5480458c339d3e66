/*
grain = "One row per publisher and service with a plausible cash price and commercial price."
kind = "mart"

[columns]
code_key = "price_comparison"
description = "price_comparison"
setting = "price_comparison"
billing_class = "price_comparison"
modifiers = "price_comparison"
drug_unit = "price_comparison"
publisher_id = "price_comparison"
hospital_name = "price_comparison"
cash_price = "DECIMAL(18,6): The hospital's cash price, in whichever charge group it is stated."
commercial_price = "DECIMAL(18,6): The median of its commercial contracts."
cash_is_lower = "BOOLEAN: Whether the cash price is below the commercial one."
percent_of_commercial = "DOUBLE: The cash price as a percentage of the commercial one."
is_doubtful = "BOOLEAN: Whether the commercial price is doubtful, as in `price_comparison`."
*/
SELECT
    code_key, description, setting, billing_class, modifiers, drug_unit,
    publisher_id, hospital_name,
    max(median) FILTER (price_type = 'cash price') AS cash_price,
    max(median) FILTER (price_type = 'negotiated') AS commercial_price,
    cash_price < commercial_price AS cash_is_lower,
    round(100 * cash_price / commercial_price, 1) AS percent_of_commercial,
    bool_or(is_doubtful) AS is_doubtful
FROM price_comparison
WHERE no_vote_reason IS NULL AND NOT starts_with(code_key, 'RC:')
    AND (price_type = 'cash price' OR price_type = 'negotiated' AND plan_class = 'commercial')
GROUP BY
    code_key, description, setting, billing_class, modifiers, drug_unit, publisher_id, hospital_name
HAVING count(*) = 2
