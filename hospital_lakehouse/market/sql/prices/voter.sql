-- Of the publishers that share a file, however each has packed it, the first votes for all.
SELECT
    run_id, publisher_id, hospital_name, state, effective_date,
    nullif(min(publisher_id) OVER same_file, publisher_id) AS same_file_as
FROM hospital_file
WINDOW same_file AS (PARTITION BY coalesce(unpacked_sha256, source_file_id))
