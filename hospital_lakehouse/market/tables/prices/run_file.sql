/*
grain = "One row per run: whose file it is, and the counts that need no other hospital."
kind = "stored"

[columns]
run_id = "VARCHAR: The run that loaded the file."
publisher_id = "price_comparison"
hospital_name = "price_comparison"
state = "price_comparison"
effective_date = "price_comparison"
content_id = "VARCHAR: SHA-256 of the price file, unpacked."
name_key = "VARCHAR: The letters and digits of its name, in lower case."
licence = "VARCHAR: Those of its licence number, in upper case."
npis = "VARCHAR[]: Its National Provider Identifiers."
addresses = "VARCHAR[]: Its addresses."
rates = "file_score"
dollar_rates = "BIGINT: Those in dollars, and no placeholder."
coded_rates = "BIGINT: Those whose item has a code that hospitals share."
keyed_rates = "BIGINT: The same, counted once for each such code."
classed_rates = "BIGINT: Those whose plan class is known."
rules_broken = "file_score"
*/
SELECT
    run_id, publisher_id, hospital_name, state, effective_date,
    coalesce(unpacked_sha256, source_file_id) AS content_id,
    regexp_replace(lower(hospital_name), '[^\pL\pN]', '', 'g') AS name_key,
    nullif(regexp_replace(upper(license_number), '[^\pL\pN]', '', 'g'), '') AS licence,
    npis, addresses,
    payer_rate_count AS rates,
    coalesce(COLUMNS(counts.* EXCLUDE (run_id)), 0),
    coalesce(rules_broken, 0) AS rules_broken
FROM hospital_file
LEFT JOIN (
    SELECT
        run_id,
        sum(COLUMNS(['dollar_rates', 'coded_rates', 'keyed_rates'])) AS '\0',
        sum(rates) FILTER (plan_class <> 'unknown') AS classed_rates
    FROM run_plan
    GROUP BY run_id
) AS counts USING (run_id)
LEFT JOIN (
    SELECT run_id, count(*) AS rules_broken FROM file_finding WHERE severity = 'error' GROUP BY ALL
) USING (run_id)
