-- Dagster's record of the original publisher's run, again for each of the others: its partition,
-- the run, its materializations and its checks. The rest of the run's log is left out.
CREATE TEMP TABLE copies AS
SELECT publisher, run_id AS old_run, gen_random_uuid()::text AS new_run
FROM unnest(%(others)s::text[]) AS publisher, runs
WHERE partition = %(original)s;

CREATE FUNCTION pg_temp.respelled(content text, copy copies) RETURNS text LANGUAGE sql
AS $$ SELECT replace(replace(content, %(original)s, copy.publisher), copy.old_run, copy.new_run) $$;

INSERT INTO dynamic_partitions (partitions_def_name, partition)
SELECT 'publisher', publisher FROM copies;

INSERT INTO runs (
    run_id, snapshot_id, pipeline_name, status, run_body, partition, partition_set,
    start_time, end_time
)
SELECT
    new_run, snapshot_id, pipeline_name, status, pg_temp.respelled(run_body, copies), publisher,
    partition_set, start_time, end_time
FROM copies JOIN runs ON run_id = old_run;

INSERT INTO run_tags (run_id, key, value)
SELECT new_run, key, pg_temp.respelled(value, copies)
FROM copies JOIN run_tags ON run_id = old_run;

INSERT INTO event_logs (run_id, event, dagster_event_type, timestamp, step_key, asset_key, partition)
SELECT
    new_run, pg_temp.respelled(event, copies), dagster_event_type, timestamp, step_key, asset_key,
    publisher
FROM copies JOIN event_logs ON run_id = old_run
WHERE dagster_event_type = 'ASSET_MATERIALIZATION';

INSERT INTO asset_check_executions (
    asset_key, check_name, partition, run_id, execution_status, evaluation_event,
    evaluation_event_timestamp, evaluation_event_storage_id, materialization_event_storage_id
)
SELECT
    checks.asset_key, check_name, publisher, new_run, execution_status,
    pg_temp.respelled(evaluation_event, copies), evaluation_event_timestamp,
    evaluation_event_storage_id, target.id
FROM copies
JOIN asset_check_executions AS checks ON checks.run_id = old_run
LEFT JOIN event_logs AS target ON (target.run_id, target.asset_key) = (new_run, checks.asset_key);

-- Dagster remembers how far it has read each asset's history.
UPDATE asset_keys SET cached_status_data = NULL;
ANALYZE;
