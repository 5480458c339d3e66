-- A publisher with one file has nothing to compare it with.
SELECT run_id, is_new FROM hospital_file QUALIFY count(*) OVER (PARTITION BY publisher_id) = 2
