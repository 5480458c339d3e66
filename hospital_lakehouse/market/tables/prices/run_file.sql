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
license_number = "VARCHAR: The hospital's licence."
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
    license_number, npis, addresses,
    payer_rate_count AS rates,
    coalesce(dollar_rates, 0) AS dollar_rates,
    coalesce(coded_rates, 0) AS coded_rates,
    coalesce(keyed_rates, 0) AS keyed_rates,
    coalesce(classed_rates, 0) AS classed_rates,
    coalesce(rules_broken, 0) AS rules_broken
FROM hospital_file
LEFT JOIN (
    SELECT run_id, sum(observation_count)::BIGINT AS dollar_rates
    FROM mart_file_rate_profile WHERE eligible_for_comparison
    GROUP BY ALL
) USING (run_id)
LEFT JOIN (
    -- A rate has a key for each of its item's shared codes.
    SELECT run_id, count(*) AS coded_rates, sum(codes)::BIGINT AS keyed_rates
    FROM stg_payer_rate
    JOIN (SELECT item_id, count(*) AS codes FROM item_code GROUP BY ALL) USING (item_id)
    GROUP BY ALL
) USING (run_id)
LEFT JOIN (
    SELECT run_id, sum(rates)::BIGINT AS classed_rates
    FROM run_plan WHERE plan_class <> 'unknown'
    GROUP BY ALL
) USING (run_id)
LEFT JOIN (
    SELECT run_id, count(*) AS rules_broken FROM file_finding WHERE severity = 'error' GROUP BY ALL
) USING (run_id)
