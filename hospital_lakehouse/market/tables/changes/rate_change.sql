/*
grain = "One row per rate or list price that differs between a publisher's two newest files."
kind = "view"

[columns]
publisher_id = "price_comparison"
change = "VARCHAR: added, removed, raised, lowered or, of an algorithm, reworded."
codes = "VARCHAR: The keys of the item's codes."
description = "VARCHAR: What the hospital calls the item."
setting = "VARCHAR: inpatient, outpatient or both."
billing_class = "VARCHAR: As the hospital states it."
modifiers = "VARCHAR: All of the modifiers, sorted and joined by bars."
drug_unit = "price_comparison"
payer_name = "VARCHAR: The payer, as the newer file names it. A gross or cash price has none."
plan_name = "VARCHAR: The plan, likewise."
methodology = "VARCHAR: How the rate was set."
rate_kind = "VARCHAR: dollar, percentage, algorithm, gross charge or cash price."
old_amount = "DECIMAL(38,10): The dollars or the percentage in the older file."
new_amount = "DECIMAL(38,10): Those in the newer file."
percent_change = "DOUBLE: By how much they changed."
old_algorithm = "VARCHAR: The algorithm in the older file."
new_algorithm = "VARCHAR: That in the newer file."
*/
-- Only items with the same codes are set against each other, so it can take some codes at a time.
WITH described AS (
    SELECT
        *,
        regexp_replace(lower(description), '[^\pL\pN]', '', 'g') AS wording,
        min(wording) OVER same_codes <> max(wording) OVER same_codes AS shares_codes
    FROM compared_charge
    WINDOW same_codes AS (PARTITION BY run_id, codes)
),
keyed_charge AS MATERIALIZED (
    SELECT
        charge_group_id, publisher_id, is_new, codes, description, setting, billing_class,
        nullif(array_to_string(list_sort(list_distinct(modifier_codes)), '|'), '') AS modifiers,
        drug_unit,
        md5_number(to_json([
            publisher_id, codes, setting, modifiers, drug_unit,
            if(both_state_class, billing_class, NULL)
        ])::VARCHAR) AS context_key,
        -- The description counts only where the codes do not tell services apart.
        CASE WHEN has_own_code IS NOT TRUE
            OR bool_or(shares_codes) OVER (PARTITION BY publisher_id, codes)
            THEN md5_number(concat(context_key, ' ', wording)) ELSE context_key
        END AS service_key
    FROM described
),
named_service AS MATERIALIZED (
    SELECT DISTINCT ON (service_key)
        * EXCLUDE (is_new),
        count(DISTINCT is_new) OVER (PARTITION BY service_key) = 1 AS in_one_file
    FROM keyed_charge
    ORDER BY keyed_charge.is_new DESC, description
),
unmatched AS (
    -- Repeats collapse, and an amount that both files give a contract is no change.
    SELECT
        service_key, plan_key, methodology, rate_kind, amount, algorithm,
        bool_or(is_new) AS is_new,
        min(spelling) AS spelling
    FROM compared_rate
    JOIN keyed_charge USING (charge_group_id)
    GROUP BY ALL
    HAVING bool_or(keyed_charge.is_new) = bool_and(keyed_charge.is_new)
),
changed AS (
    -- Nor is an amount that has only moved to or from a description which one file lacks.
    SELECT unmatched.*
    FROM unmatched
    JOIN named_service USING (service_key)
    WINDOW same_rate AS (
        PARTITION BY context_key, plan_key, methodology, rate_kind, amount, algorithm)
    QUALIFY NOT (min(is_new) OVER same_rate <> max(is_new) OVER same_rate
        AND bool_or(in_one_file) OVER same_rate)
),
placed AS (
    -- Where a contract lost as many amounts as it gained, they pair up from the lowest.
    SELECT
        *,
        row_number() OVER (
            PARTITION BY service_key, plan_key, methodology, rate_kind, is_new
            ORDER BY amount, algorithm) AS place,
        CASE WHEN sum(if(is_new, 1, -1))
            OVER (PARTITION BY service_key, plan_key, methodology, rate_kind) <> 0
            THEN is_new END AS alone_on_side
    FROM changed
),
paired AS (
    SELECT
        service_key, methodology, rate_kind,
        any_value(alone_on_side) AS only_new,
        arg_max(spelling, is_new) AS spelling,
        min(amount) FILTER (NOT is_new) AS old_amount,
        min(amount) FILTER (is_new) AS new_amount,
        min(algorithm) FILTER (NOT is_new) AS old_algorithm,
        min(algorithm) FILTER (is_new) AS new_algorithm
    FROM placed
    GROUP BY service_key, plan_key, methodology, rate_kind, place, alone_on_side
)
SELECT
    publisher_id,
    CASE
        WHEN only_new THEN 'added'
        WHEN NOT only_new THEN 'removed'
        WHEN new_amount > old_amount THEN 'raised'
        WHEN new_amount < old_amount THEN 'lowered'
        ELSE 'reworded'
    END AS change,
    codes, description, setting, billing_class, modifiers, drug_unit,
    payer_name, plan_name, methodology, rate_kind,
    old_amount, new_amount,
    round(100 * (new_amount - old_amount) / old_amount, 2) AS percent_change,
    old_algorithm, new_algorithm
FROM paired
JOIN named_service USING (service_key)
LEFT JOIN matched_plan USING (publisher_id, spelling)
