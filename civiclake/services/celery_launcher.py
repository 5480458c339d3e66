"""Dagster's Celery run launcher, on the broker of the home's settings."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, Self, cast

import dagster as dg
from celery.exceptions import WorkerLostError
from dagster_celery.defaults import task_default_queue
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG

from civiclake.home import Home
from civiclake.services.instance import open_instance

# A worker that stays silent for this long is taken for dead. A needless retry is harmless.
SILENCE_SECONDS = 10


class WatchfulCeleryRunLauncher(CeleryRunLauncher):
    """Also notices a worker that died whole, whose task Celery would call started for ever."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        # Read here, so that a password in the URL is never written to dagster.yaml.
        broker = Home.from_environment().settings.broker_url
        return cls(task_default_queue, broker=broker, backend=broker, inst_data=inst_data)

    def check_run_worker_health(self, run: dg.DagsterRun) -> Any:
        self._task_state(run)
        return super().check_run_worker_health(run)

    def fail_lost_starts(self) -> None:
        """Dagster watches a run only once it has started, seconds after a worker has taken it."""
        starting = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING])
        for run in self._instance.get_runs(starting):
            is_lost = DAGSTER_CELERY_TASK_ID_TAG in run.tags and self._task_state(run) == "FAILURE"
            if is_lost and run.run_id in self._instance.get_run_ids(starting):
                self._instance.report_run_failed(run, "Its worker failed before the run started.")

    def _task_state(self, run: dg.DagsterRun) -> str:
        """Celery's state for the run's task, which is first marked failed if its worker is gone."""
        task = self.celery.AsyncResult(run.tags[DAGSTER_CELERY_TASK_ID_TAG])
        progress = task.info
        if isinstance(progress, dict) and (worker := progress.get("hostname")):
            inspector = self.celery.control.inspect([worker], timeout=SILENCE_SECONDS, limit=1)
            is_held = (inspector.query_task(task.id) or {}).get(worker)
            if not is_held and task.state == "STARTED":
                self.celery.backend.mark_as_failure(task.id, WorkerLostError(f"{worker} is gone"))
        return task.state


@contextmanager
def watching_starts(home: Home) -> Iterator[None]:
    """Meanwhile, a run whose worker dies before starting it is failed, and so retried."""
    ended = Event()

    def watch() -> None:
        while not ended.wait(instance.run_monitoring_poll_interval_seconds):
            try:
                cast(WatchfulCeleryRunLauncher, instance.run_launcher).fail_lost_starts()
            except Exception as error:  # Redis or Postgres is away, and may come back.
                logging.getLogger(__name__).warning("The workers cannot be checked: %s", error)

    with open_instance(home) as instance:
        Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
