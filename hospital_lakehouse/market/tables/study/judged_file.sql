/*
grain = "One row per current file, with the counts of `file_plausibility` over all codes."
kind = "stored"

[columns]
run_id = "run_file"
publisher_id = "run_file"
hospital_name = "run_file"
state = "run_file"
effective_date = "run_file"
content_id = "run_file"
name_key = "run_file"
licence = "run_file"
npis = "run_file"
addresses = "run_file"
rates = "run_file"
dollar_rates = "run_file"
coded_rates = "run_file"
keyed_rates = "run_file"
classed_rates = "run_file"
rules_broken = "run_file"
prices = "file_score"
figured_prices = "BIGINT: Those that have a figure."
judged_prices = "file_score"
implausible_prices = "BIGINT: Those that are implausible."
*/
SELECT run_file.*, coalesce(COLUMNS(counts.* EXCLUDE (run_id)), 0)
FROM run_file
LEFT JOIN plausibility_count AS counts USING (run_id)
