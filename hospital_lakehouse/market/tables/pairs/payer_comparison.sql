/*
grain = "One row per publisher, plan class and pair of insurers, on the services that both price."
kind = "mart"

[columns]
publisher_id = "VARCHAR: The hospital. NULL in the row across hospitals, where each counts once."
hospital_name = "price_comparison"
plan_class = "plan"
payer = "VARCHAR: The recognized insurer, or else its published name."
other_payer = "VARCHAR: The one that it is set against. Each pair is there in both directions."
percent_of_other = "DOUBLE: Its prices as a percent of the other's. 100 is the same."
hospitals = "BIGINT: At how many hospitals the two share enough services."
services = "BIGINT: How many pairs of prices that makes."
doubtful_services = "BIGINT: Always 0, since partial prices are left out."
percent_without_doubtful = "DOUBLE: The same as percent_of_other."
display_name = "price_comparison"
city = "price_comparison"
state = "price_comparison"
basis = """VARCHAR: paid if both insurers have enough claims, or else contract. Across hospitals, \
also mixed."""
claims = "BIGINT: How many claims of the first insurer a paid figure rests on."
missing_lines = "VARCHAR[]: The lines that a hospital's figure lacks."
*/
WITH pair AS (
    FROM payer_pair JOIN current_file USING (publisher_id) WHERE file_fault IS NULL
),
with_overall AS (
    SELECT *, 1 AS hospitals FROM pair
    UNION ALL BY NAME
    SELECT
        plan_class, payer, other_payer,
        geomean(percent_of_other) AS percent_of_other,
        if(min(basis) = max(basis), min(basis), 'mixed') AS basis,
        count(*) AS hospitals,
        sum(services) AS services,
        sum(claims) AS claims,
        []::VARCHAR[] AS missing_lines
    FROM pair
    GROUP BY plan_class, payer, other_payer
)
SELECT
    * REPLACE (round(percent_of_other, 1) AS percent_of_other),
    round(percent_of_other, 1) AS percent_without_doubtful,
    0 AS doubtful_services
FROM with_overall
