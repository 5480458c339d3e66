-- One row per current file. Of the publishers that share a hospital or a file, the one with the
-- newest file votes for all. A file with many implausible prices is unusable, and has no vote.
WITH numbered AS (
    -- Template v2 has no NPIs. Such a file is of the one hospital with its name and licence.
    SELECT
        *,
        list_sort(list_distinct(coalesce(npis, []))) AS stated_numbers,
        list_distinct(list(nullif(stated_numbers, [])) OVER (PARTITION BY name_key, state, licence))
            AS licensed_numbers,
        if(licence IS NOT NULL AND len(licensed_numbers) = 1, licensed_numbers[1], stated_numbers)
            AS numbers,
        CASE
            WHEN name_key IS NULL THEN content_id
            WHEN licence IS NOT NULL OR len(numbers) > 0
                THEN (name_key, state, licence, numbers)::VARCHAR
            -- Many hospitals share a name, so with no number it takes the address too.
            WHEN len(addresses) > 0 THEN (name_key, addresses)::VARCHAR
            ELSE content_id
        END AS stated_identity
    FROM judged_file
),
identified AS (
    SELECT *, min(stated_identity) OVER (PARTITION BY content_id) AS identity FROM numbered
)
SELECT
    * EXCLUDE (stated_numbers, licensed_numbers, numbers, stated_identity, identity),
    judged_prices < 10 OR implausible_prices < 0.25 * judged_prices AS is_usable,
    nullif(first(publisher_id) OVER same_hospital, publisher_id) AS same_file_as
FROM identified
WINDOW same_hospital AS (PARTITION BY identity ORDER BY effective_date DESC, publisher_id)
