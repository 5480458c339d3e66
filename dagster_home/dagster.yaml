# civiclake's Dagster instance. To change it for one home, use the [dagster] table of civiclake.toml.

# dagster-postgres, on the Postgres of a home. `dagster dev` has no token, so it gets a home of its
# own. civiclake's copy of this file has no `config`, and so opens the home of CIVICLAKE_HOME.
storage:
  custom:
    module: civiclake.services.storage
    class: HomeStorage
    config:
      home: .dev-lake

concurrency:
  runs:
    max_concurrent_runs: 4
    # Heavy landings go one at a time. A tag's limit holds from the first run; a new pool's may not.
    tag_concurrency_limits:
      - key: dagster-celery/queue
        value: heavy
        limit: 1
  pools:
    granularity: run
    default_limit: 1

# A run whose process died is tried again. A file that was refused would only be refused again.
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false

run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 300
  free_slots_after_run_end_seconds: 60

sensors:
  use_threads: true
  num_workers: 4

schedules:
  use_threads: true
  num_workers: 2

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30

python_logs:
  python_log_level: INFO

telemetry:
  enabled: false

nux:
  enabled: false
