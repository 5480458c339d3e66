/*
grain = "One row per publisher and service with a plausible cash price and employer price."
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
commercial_price = "DECIMAL(18,6): Its price for employer plans."
cash_is_lower = "BOOLEAN: Whether the cash price is below that."
percent_of_commercial = "DOUBLE: The cash price as a percent of it."
is_doubtful = "BOOLEAN: Always false, since partial prices are left out."
display_name = "price_comparison"
city = "price_comparison"
state = "price_comparison"
*/
SELECT
    *,
    cash_price < commercial_price AS cash_is_lower,
    round(100 * cash_price / commercial_price, 1) AS percent_of_commercial,
    false AS is_doubtful
FROM (
    SELECT
        code_key, setting, billing_class, modifiers, drug_unit,
        publisher_id, hospital_name, display_name, city, state,
        min(description) AS description,
        max(median) FILTER (price_type = 'cash price') AS cash_price,
        max(median) FILTER (price_type = 'negotiated') AS commercial_price
    FROM price_comparison
    WHERE no_vote_reason IS NULL
        AND (price_type = 'cash price' OR price_type = 'negotiated' AND plan_class = 'commercial')
    GROUP BY ALL
    HAVING count(*) = 2
)
