/*
grain = "One row per publisher and plan class: its rank on each basis, or why it has none."
kind = "mart"

[columns]
publisher_id = "price_comparison"
hospital_name = "price_comparison"
state = "price_comparison"
plan_class = "plan"
price_index = "DOUBLE: Its overall contract prices, where the middle hospital is 100."
services = "BIGINT: How many services that rests on."
doubtful_services = "BIGINT: How many more are left out, as partial or implausible."
index_without_doubtful = "DOUBLE: The same as price_index."
inpatient_index = "DOUBLE: The index of the inpatient lines."
inpatient_services = "BIGINT: How many services that rests on."
outpatient_index = "DOUBLE: The index of the outpatient lines."
outpatient_services = "BIGINT: How many services that rests on."
percent_of_medicare = """DOUBLE: Its overall contract prices as a percent of Medicare's national \
rates."""
medicare_services = "BIGINT: How many services that rests on."
no_index_reason = """VARCHAR: unusable_file, same_hospital, no_prices, too_few_services, \
too_few_lines or no_other_hospital."""
display_name = "price_comparison"
city = "price_comparison"
contract_rank = "BIGINT: Its place by contract prices. The lowest-priced is 1."
percent_of_own_medicare = "DOUBLE: Its overall contract prices against what Medicare pays it."
inpatient_percent = "DOUBLE: Its inpatient contract prices as a percent of national Medicare."
outpatient_percent = "DOUBLE: The same, for outpatient services."
missing_lines = "VARCHAR[]: The lines that the contract figures lack."
paid_rank = "BIGINT: Its place by paid amounts. The lowest-priced is 1."
paid_percent_of_medicare = "DOUBLE: What its claims were paid, as a percent of national Medicare."
paid_percent_of_own_medicare = "DOUBLE: The same, of what Medicare pays it."
paid_inpatient_percent = "DOUBLE: Its stays as a percent of national Medicare."
paid_outpatient_percent = "DOUBLE: The same, for outpatient claims."
paid_claims = "BIGINT: How many claims the paid figures rest on."
paid_missing_lines = "VARCHAR[]: The lines that they lack."
no_paid_reason = """VARCHAR: unusable_file, same_hospital, no_medicare_tables, no_claims, \
too_few_insurers, too_few_claims or too_few_lines."""
plans_without_dollars = """BIGINT: Plans that mostly state a percent or a formula, which contract \
figures omit."""
insurers_left_out = """VARCHAR[]: Insurers whose paid amounts are over twice or under half their \
own rates."""
other_drgs = "BIGINT: APR-DRGs and DRGs of unstated type, which no figure uses."
*/
WITH figure AS (
    SELECT
        publisher_id, plan_class,
        any_value(figures) FILTER (basis = 'contract' AND service_line = 'overall') AS contract,
        any_value(figures) FILTER (basis = 'contract' AND service_line = 'inpatient') AS inpatient,
        any_value(figures) FILTER (basis = 'contract' AND service_line = 'outpatient')
            AS outpatient,
        any_value(figures) FILTER (basis = 'paid' AND service_line = 'overall') AS paid,
        any_value(figures) FILTER (basis = 'paid' AND service_line = 'inpatient') AS stays,
        any_value(figures) FILTER (basis = 'paid' AND service_line = 'outpatient') AS visits
    FROM price_level AS figures
    GROUP BY publisher_id, plan_class
)
SELECT
    publisher_id, hospital_name, display_name, city, state, plan_class,
    contract.price_index, contract.percent_of_medicare, contract.percent_of_own_medicare,
    contract.price_index AS index_without_doubtful,
    contract.place AS contract_rank,
    coalesce(contract.services, 0) AS services,
    coalesce(contract.partial_services, 0) AS doubtful_services,
    coalesce(contract.medicare_services, 0) AS medicare_services,
    coalesce(contract.missing_lines, []) AS missing_lines,
    inpatient.price_index AS inpatient_index,
    inpatient.percent_of_medicare AS inpatient_percent,
    coalesce(inpatient.services, 0) AS inpatient_services,
    outpatient.price_index AS outpatient_index,
    outpatient.percent_of_medicare AS outpatient_percent,
    coalesce(outpatient.services, 0) AS outpatient_services,
    coalesce(file_fault, contract.no_figure_reason, CASE
        WHEN NOT $has_medicare AND (SELECT count(*) FROM counted_file) < 2 THEN 'no_other_hospital'
        WHEN contract IS NULL THEN 'no_prices'
        WHEN contract.price_index IS NULL THEN 'no_other_hospital'
    END) AS no_index_reason,
    paid.place AS paid_rank,
    paid.percent_of_medicare AS paid_percent_of_medicare,
    paid.percent_of_own_medicare AS paid_percent_of_own_medicare,
    stays.percent_of_medicare AS paid_inpatient_percent,
    visits.percent_of_medicare AS paid_outpatient_percent,
    coalesce(paid.claims, 0) AS paid_claims,
    coalesce(paid.missing_lines, []) AS paid_missing_lines,
    coalesce(file_fault, paid.no_figure_reason,
        if(paid IS NULL, if($has_medicare, 'no_claims', 'no_medicare_tables'), NULL))
            AS no_paid_reason,
    coalesce(plans_without_dollars, 0) AS plans_without_dollars,
    coalesce(insurers_left_out, []) AS insurers_left_out,
    coalesce(other_drgs, 0) AS other_drgs
FROM current_file
CROSS JOIN unnest($plan_classes) AS classes(plan_class)
LEFT JOIN figure USING (publisher_id, plan_class)
LEFT JOIN unused_rate USING (publisher_id, plan_class)
