/*
grain = "One row per payer entry of a charge group."
scope = "items"
stated = "stated_rate"
parent = "stg_charge_group"
key = "payer_rate_id"
ordinal = "rate_ordinal"

[columns]
payer_rate_id = "VARCHAR: Key of the rate."
charge_group_id = "stg_charge_group"
item_id = "stg_charge_item"
item_ordinal = "stg_charge_item"
group_ordinal = "stg_charge_group"
rate_ordinal = "BIGINT: Place among the group's rates, from 0."
source_position = "BIGINT: The source_position of the raw row that states the rate."
payer_name = "VARCHAR: The payer as published."
plan_name = "VARCHAR: The plan as published, if there is one."
payer_plan_key = "VARCHAR: Payer and plan in NFKC, trimmed and case-folded, joined by a bar."
methodology = "VARCHAR: How the charge was set, in CMS's words. NULL where the file does not say."
standard_charge_dollar = "DECIMAL(38,10): The negotiated charge in dollars."
standard_charge_percentage = "DECIMAL(38,10): The negotiated charge as a percentage: 70.5 is 70.5%."
standard_charge_algorithm = "VARCHAR: The negotiated charge as a formula in words."
median_amount = "DECIMAL(38,10): Median of the amounts that the payer allowed."
percentile_10 = "DECIMAL(38,10): Their 10th percentile."
percentile_90 = "DECIMAL(38,10): Their 90th percentile."
allowed_count = "VARCHAR: How many there were: 0, '1 through 10', or a number."
estimated_amount = "DECIMAL(38,10): Template v2's estimate of the allowed amount. It is no median."
additional_payer_notes = "VARCHAR: The hospital's notes on the rate."

[contracts.amounts_positive]
positive = [
    "standard_charge_dollar", "standard_charge_percentage", "median_amount", "percentile_10",
    "percentile_90", "estimated_amount",
]
alone_if = """
odd_length IS NULL AND (
    standard_charge_dollar > 0 OR standard_charge_percentage > 0
    OR standard_charge_algorithm IS NOT NULL
    OR NOT states_charge AND (median_amount > 0 OR estimated_amount > 0))"""

[contracts.methodology_accepted]
rejects = "methodology"
alone_if = "true"
one_of = ["case rate", "fee schedule", "percent of total billed charges", "per diem", "other"]

[contracts.payer_named]
rejects = "payer_name"
required = "true"
*/
-- A batch has few different payers, plans and methodologies, so each is interpreted once.
WITH spelling AS (
    SELECT
        *,
        payer_plan_key_of(payer_name, plan_name) AS payer_plan_key,
        lower(methodology) AS stated_methodology,
        letters(methodology) AS methodology_letters
    FROM (SELECT DISTINCT payer_name, plan_name, methodology FROM stated_rate)
),
terms AS (
    SELECT
        *,
        dense_rank() OVER (ORDER BY payer_plan_key) AS payer_plan_number,
        dense_rank() OVER (ORDER BY payer_name, plan_name) AS spelling_number,
        is_methodology(stated_methodology) AS is_cms_methodology,
        CASE WHEN NOT is_cms_methodology
            THEN respelled_methodology(methodology_letters) END AS respelling,
        as_number(stated_methodology) IS NOT NULL AS methodology_is_number
    FROM spelling
),
typed AS (
    SELECT
        *,
        item_key(item_ordinal) AS item_id,
        percent(standard_charge_percentage) AS percentage,
        standard_charge_percentage IS NOT NULL OR standard_charge_algorithm IS NOT NULL
            AS states_formula
    FROM stated_rate
),
rate AS (
    SELECT
        *,
        concat(item_id, '-', group_ordinal) AS charge_group_id,
        -- "105% of Medicare" is no share of the hospital's charges.
        CASE WHEN percentage = 0
            THEN regexp_matches(standard_charge_percentage, '(?i)\d *(%|percent) +\pL')
        END AS percentage_is_algorithm,
        states_formula OR standard_charge_dollar IS NOT NULL AS states_charge
    FROM typed
)
SELECT
    item_id,
    charge_group_id,
    concat(charge_group_id, '-', rate_ordinal) AS payer_rate_id,
    item_ordinal,
    group_ordinal,
    rate_ordinal,
    source_position,
    rate.payer_name,
    rate.plan_name,
    payer_plan_key,
    payer_plan_number,
    spelling_number,
    respelling,
    coalesce(respelling, stated_methodology) AS methodology,
    dollars(standard_charge_dollar) AS standard_charge_dollar,
    percentage_is_algorithm,
    CASE WHEN percentage_is_algorithm IS NOT TRUE THEN percentage END AS standard_charge_percentage,
    CASE WHEN percentage_is_algorithm
        THEN concat_ws('; ', rate.standard_charge_percentage, rate.standard_charge_algorithm)
        ELSE rate.standard_charge_algorithm
    END AS standard_charge_algorithm,
    dollars(median_amount) AS median_amount,
    dollars(percentile_10) AS percentile_10,
    dollars(percentile_90) AS percentile_90,
    lower(allowed_count) AS allowed_count,
    dollars(estimated_amount) AS estimated_amount,
    additional_payer_notes,
    states_formula,
    states_charge,
    odd_length,
    coalesce(
        rate.malformed,
        CASE WHEN respelling IS NULL AND is_cms_methodology IS NOT TRUE THEN coalesce(
            shifted_by([
                rate.standard_charge_dollar, rate.standard_charge_percentage,
                rate.median_amount, rate.percentile_10, rate.percentile_90, rate.allowed_count,
                rate.estimated_amount,
                -- A shift to the right puts dollars under percentage, and the methodology in the notes.
                CASE WHEN percentage > 0 AND NOT regexp_matches(additional_payer_notes, '(?i)charge')
                    THEN additional_payer_notes END]),
            CASE WHEN methodology_is_number
                THEN shifted('"' || stated_methodology || '" is under methodology') END,
            CASE WHEN states_charge THEN odd_length END)
        END) AS malformed
FROM rate
JOIN terms
    ON rate.payer_name IS NOT DISTINCT FROM terms.payer_name
    AND rate.plan_name IS NOT DISTINCT FROM terms.plan_name
    AND rate.methodology IS NOT DISTINCT FROM terms.methodology
