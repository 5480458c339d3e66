/*
computed_once = true
*/
-- One row per current file. A hospital counts once, however many publishers have files of it.
WITH numbered AS (
    -- Template v2 has no NPIs. Such a file is of the one hospital with its name and license.
    SELECT
        *,
        regexp_replace(lower(hospital_name), '[^\pL\pN]', '', 'g') AS name_key,
        list_sort(list_distinct(coalesce(npis, []))) AS stated_numbers,
        list_distinct(list(nullif(stated_numbers, []))
            OVER (PARTITION BY name_key, license_state, license)) AS licensed_numbers,
        if(license IS NOT NULL AND len(licensed_numbers) = 1, licensed_numbers[1], stated_numbers)
            AS numbers,
        CASE
            WHEN name_key IS NULL OR len(ccns) > 0 THEN content_id
            WHEN license IS NOT NULL OR len(numbers) > 0
                THEN (name_key, license_state, license, numbers)::VARCHAR
            -- Many hospitals share a name, so with no number it takes the address too.
            WHEN len(addresses) > 0 THEN (name_key, addresses)::VARCHAR
            ELSE content_id
        END AS stated_identity
    FROM judged_file
    JOIN hospital_identity USING (publisher_id)
),
identified AS MATERIALIZED (
    SELECT
        *,
        if(len(ccns) > 0, ccns, [min(stated_identity) OVER (PARTITION BY content_id)]) AS hospitals
    FROM numbered
),
best_file AS (
    -- Of the files for one CCN, a physicians' group's must not displace the hospital's own.
    SELECT
        publisher_id,
        first(publisher_id) OVER (
            PARTITION BY hospital
            ORDER BY is_usable DESC, facility_services DESC, effective_date DESC, publisher_id
        ) AS counted_id
    FROM (SELECT *, unnest(hospitals) AS hospital FROM identified)
    LEFT JOIN facility_count USING (publisher_id)
)
SELECT
    publisher_id, hospital_name, display_name, city, state, effective_date, same_file_as,
    rates, rules_broken, prices, figured_prices, judged_prices, implausible_prices, is_usable,
    CASE
        WHEN NOT is_usable THEN 'unusable_file'
        WHEN same_file_as IS NOT NULL THEN 'same_hospital'
    END AS file_fault
FROM identified
LEFT JOIN (
    SELECT publisher_id, min(counted_id) AS same_file_as
    FROM best_file
    GROUP BY publisher_id
    HAVING bool_and(counted_id <> publisher_id)
) USING (publisher_id)
