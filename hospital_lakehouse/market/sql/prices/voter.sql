-- Of the publishers that share a file, the first votes for all.
SELECT
    run_id, publisher_id, hospital_name, state, effective_date,
    nullif(min(publisher_id) OVER (PARTITION BY source_file_id), publisher_id) AS same_file_as
FROM hospital_file
