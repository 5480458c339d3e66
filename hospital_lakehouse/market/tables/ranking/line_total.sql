/*
grain = "One row per plan class, basis and service line: the sums behind a percent of Medicare."
kind = "stored"

[columns]
plan_class = "plan"
payer = "VARCHAR: The insurer, or NULL for all of them."
basis = "price_level"
setting = "price_comparison"
service_line = "price_level"
yardstick = "VARCHAR: What the dollars are set against: medicare or own_medicare."
dollars = "DOUBLE: The sum of the prices, or of the claims' paid amounts."
yardstick_dollars = "DOUBLE: The same sum at the yardstick's rates."
claims = "price_level"
services = "price_level"
insurers = "price_level"
services_needed = "BIGINT: How many services a figure needs."
partial_services = """BIGINT: Services that are left out, since their prices are partial or \
implausible."""
fault = "VARCHAR: too_few_insurers, if the hospital's paid amounts are too thin to use."
*/
FROM weighed_line WHERE yardstick <> 'market'
