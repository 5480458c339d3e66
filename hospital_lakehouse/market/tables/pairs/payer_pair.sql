/*
grain = "One row per plan class and pair of insurers at a hospital."
kind = "stored"
by_payer = true

[columns]
plan_class = "plan"
payer = "payer_comparison"
other_payer = "payer_comparison"
basis = "price_level"
percent_of_other = "payer_comparison"
services = "payer_comparison"
claims = "payer_comparison"
missing_lines = "payer_comparison"
*/
SELECT *, place AS publisher_id, side AS payer, other_side AS other_payer
FROM paired_level
WHERE service_line = 'overall'
