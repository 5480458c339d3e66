/*
grain = "One row per methodology, kind of rate and eligibility."
scope = "file"

[columns]
methodology = "stg_payer_rate"
rate_kind = "VARCHAR: dollar, percentage or algorithm."
eligible_for_comparison = "int_rate_observation"
exclusion_reason = "int_rate_observation"
observation_count = "BIGINT: How many observations the file has of this sort."

[contracts.observations_all_counted]
says = "The counts add up to the file's observations."
breaches = """
SELECT coalesce(sum(observation_count), 0) AS counted FROM mart_file_rate_profile
HAVING counted <> (SELECT count(*) FROM int_rate_observation)"""
*/
SELECT methodology, rate_kind, eligible_for_comparison, exclusion_reason,
    count(*) AS observation_count
FROM int_rate_observation
GROUP BY ALL
