"""Dagster's Celery run launcher, on the broker of the home's settings."""

from typing import Any, Self

import dagster as dg
from celery.exceptions import WorkerLostError
from dagster_celery.defaults import task_default_queue
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG

from civiclake.home import Home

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
        task = self.celery.AsyncResult(run.tags[DAGSTER_CELERY_TASK_ID_TAG])
        progress = task.info
        if isinstance(progress, dict) and (worker := progress.get("hostname")):
            inspector = self.celery.control.inspect([worker], timeout=SILENCE_SECONDS, limit=1)
            is_held = (inspector.query_task(task.id) or {}).get(worker)
            if not is_held and task.state == "STARTED":
                self.celery.backend.mark_as_failure(task.id, WorkerLostError(f"{worker} is gone"))
        return super().check_run_worker_health(run)
