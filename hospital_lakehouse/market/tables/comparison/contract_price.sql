/*
grain = "One row per service, type of price and contract: a publisher's payer and plan."
kind = "view"

[columns]
code_key = "price_comparison"
description = "price_comparison"
setting = "price_comparison"
billing_class = "price_comparison"
modifiers = "price_comparison"
drug_unit = "price_comparison"
price_type = "VARCHAR: negotiated, per diem or allowed."
methodology = "VARCHAR: The methodologies of the contract's rates, joined by bars."
publisher_id = "price_comparison"
hospital_name = "price_comparison"
payer = "plan"
plan_class = "plan"
payer_name = "plan"
plan_name = "plan"
low = "DECIMAL(18,6): The contract's lowest amount."
price = "DECIMAL(18,6): The median of its distinct amounts. NULL if it is ambiguous."
high = "DECIMAL(18,6): Its highest amount."
is_ambiguous = "BOOLEAN: Whether the highest is over three times the lowest."
rates = "BIGINT: How many rates state those amounts."
display_name = "price_comparison"
city = "price_comparison"
state = "price_comparison"
is_partial = "BOOLEAN: Whether the price is too low to be for the whole service."
paid_amount = "DECIMAL(18,6): The median allowed amount of its past claims for this code."
paid_claims = "BIGINT: How many claims that is."
*/
SELECT
    contract.*, hospital_name, display_name, city, state,
    nullif(concat_ws('|',
        if(methodology_bits & 1 > 0, 'case rate', NULL),
        if(methodology_bits & 2 > 0, 'fee schedule', NULL),
        if(methodology_bits & 4 > 0, 'percent of total billed charges', NULL),
        if(methodology_bits & 8 > 0, 'per diem', NULL),
        if(methodology_bits & 16 > 0, 'other', NULL)), '') AS methodology,
    price IS NULL AS is_ambiguous,
    priced AS rates
FROM contract
JOIN current_file USING (publisher_id)
WHERE priced > 0 AND plan_class IS NOT NULL
