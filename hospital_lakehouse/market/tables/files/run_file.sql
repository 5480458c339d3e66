/*
grain = "One row per current file: whose it is, and the counts that need no other hospital."
kind = "stored"
rows_in_catalog = true
codes = "services"

[columns]
hospital_name = "price_comparison"
effective_date = "price_comparison"
content_id = "VARCHAR: SHA-256 of the price file, unpacked."
license_state = "VARCHAR: The state that licenses the hospital."
license = "VARCHAR: The letters and digits of its license number, in upper case."
npis = "VARCHAR[]: Its National Provider Identifiers."
addresses = "VARCHAR[]: Its addresses."
rates = "file_score"
rules_broken = "file_score"
prices = "file_score"
figured_prices = "BIGINT: Those that have a figure."
medicare_prices = "BIGINT: Those that also have a Medicare rate."
medicare_faults = "BIGINT: Those that are implausible beside it."
*/
SELECT
    publisher_id, hospital_name, effective_date, npis, addresses,
    coalesce(unpacked_sha256, source_file_id) AS content_id,
    state AS license_state,
    nullif(regexp_replace(upper(license_number), '[^\pL\pN]', '', 'g'), '') AS license,
    payer_rate_count AS rates,
    coalesce(COLUMNS('^(rules_broken|\w*prices|medicare_faults)$'), 0) AS '\0'
FROM hospital_file
LEFT JOIN (
    SELECT publisher_id, count(*) AS rules_broken FROM file_finding
        WHERE severity = 'error' GROUP BY ALL
) USING (publisher_id)
LEFT JOIN (
    SELECT
        publisher_id,
        count(*) AS prices,
        count(median) AS figured_prices,
        count(median / medicare_rate) AS medicare_prices,
        count(medicare_fault) AS medicare_faults
    FROM benchmarked_price
    WHERE plan_class IS NOT NULL AND stated > 0
    GROUP BY publisher_id
) USING (publisher_id)
