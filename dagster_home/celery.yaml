# Laid over dagster.yaml when broker_url is set: runs go to `civiclake worker` processes.

run_launcher:
  module: civiclake.services.celery_launcher
  class: WatchfulCeleryRunLauncher

concurrency:
  runs:
    max_concurrent_runs: 32

run_monitoring:
  # A run counts as starting for as long as it waits for a free worker.
  start_timeout_seconds: 86400
