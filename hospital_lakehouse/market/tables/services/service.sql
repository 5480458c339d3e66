/*
grain = """One row per run and service: a code in a setting and billing class, with the modifiers \
that change its price and, for a drug, its unit."""
kind = "stored"

[columns]
code_key = "price_comparison"
service_id = "BIGINT: Key of its prices. The two settings share it if every price is for both."
service_key = "BIGINT: The same for this service in every run."
run_id = "run_file"
setting = "price_comparison"
billing_class = "price_comparison"
modifiers = "price_comparison"
drug_unit = "price_comparison"
description = "price_comparison"
is_drug = "BOOLEAN: Whether the code is priced by a quantity."
*/
SELECT
    code_key, service_id, service_key, run_id, setting, billing_class, modifiers, drug_unit,
    is_drug, min(description) AS description
FROM coded_charge
GROUP BY ALL
