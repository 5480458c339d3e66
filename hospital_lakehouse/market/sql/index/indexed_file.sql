-- What the price index remembers of each run.
SELECT
    run_id, publisher_id, source_file_id, unpacked_sha256, hospital_name, state, effective_date,
    payer_rate_count AS rates,
    coalesce(coded_rates, 0) AS coded_rates
FROM hospital_file
LEFT JOIN (
    SELECT run_id, count(*) AS coded_rates
    FROM stg_payer_rate SEMI JOIN item_code USING (item_id)
    GROUP BY ALL
) USING (run_id)
