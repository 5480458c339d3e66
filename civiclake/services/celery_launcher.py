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
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG, DAGSTER_CELERY_TASK_ID_TAG

from civiclake.home import Home
from civiclake.services.instance import open_instance

# A worker that stays silent for this long is taken for dead. A needless retry is harmless.
SILENCE_SECONDS = 10
WAITED_TAG = "no_worker_until_you_start"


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

    def flag_untaken_queues(self) -> None:
        """Say on each waiting run that no worker takes its queue, as with large portal files."""
        starting = self._instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTING]))
        if not (waiting := [run for run in starting if WAITED_TAG not in run.tags]):
            return
        workers = self.celery.control.inspect(timeout=SILENCE_SECONDS / 2).active_queues() or {}
        taken = {queue["name"] for queues in workers.values() for queue in queues}
        for run in waiting:
            if (queue := run.tags.get(DAGSTER_CELERY_QUEUE_TAG, task_default_queue)) not in taken:
                command = f"civiclake worker --queue {queue}"
                says = f"No worker takes the queue {queue}, so this run waits. Start `{command}`."
                self._instance.report_engine_event(says, run)
                self._instance.add_run_tags(run.run_id, {WAITED_TAG: command})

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
                launcher = cast(WatchfulCeleryRunLauncher, instance.run_launcher)
                launcher.fail_lost_starts()
                launcher.flag_untaken_queues()
            except Exception as error:  # Redis or Postgres is away, and may come back.
                logging.getLogger(__name__).warning("The workers cannot be checked: %s", error)

    with open_instance(home) as instance:
        Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
