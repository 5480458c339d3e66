/*
grain = "One row per publisher, plan class, basis and service line: its prices against Medicare's."
kind = "mart"

[columns]
publisher_id = "price_comparison"
display_name = "price_comparison"
city = "price_comparison"
state = "price_comparison"
plan_class = "plan"
basis = """VARCHAR: paid, from past claims, or contract, from stated rates. Never rank one \
against the other."""
service_line = "VARCHAR: A line such as imaging, or inpatient, outpatient or overall."
percent_of_medicare = "DOUBLE: Its prices as a percent of Medicare's national rates."
percent_of_own_medicare = "DOUBLE: The same, of what Medicare pays this hospital."
price_index = "DOUBLE: The same, where the middle hospital is 100. It needs two hospitals."
dollars_per_claim = "DOUBLE: What a line's claims were paid on average."
claims = "BIGINT: How many claims a paid figure rests on."
services = "BIGINT: How many codes it rests on."
insurers = "BIGINT: The most insurers behind any one of them."
missing_lines = "VARCHAR[]: The lines that the figure lacks."
no_figure_reason = """VARCHAR: too_few_claims, too_few_services, too_few_insurers, too_few_lines, \
whole_visit, unusable_file or same_hospital."""
*/
SELECT
    *,
    CASE WHEN count(ratio) OVER same_figure > 1
        THEN round(100 * ratio / median(ratio) OVER same_figure, 1)
    END AS price_index,
    CASE WHEN ratio IS NOT NULL THEN rank() OVER (same_figure ORDER BY round(ratio, 3)) END AS place
FROM level
WINDOW same_figure AS (PARTITION BY plan_class, basis, service_line)
