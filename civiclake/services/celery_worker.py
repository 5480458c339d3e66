"""A Celery worker that executes the runs that Dagster launches."""

import logging
import os
from collections.abc import Sequence

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.processes import dagster_variables


def work(home: Home, queues: Sequence[str], concurrency: int) -> None:
    """Take runs from the queues until stopped. The first Ctrl-C lets current runs finish."""
    os.environ.update(dagster_variables(home))
    open_instance(home).dispose()

    broker = home.settings.broker_url
    app = make_app({"broker": broker, "backend": broker})
    app.conf.update(
        # A run is left in the queue until a process is free for it, so a crash strands none.
        worker_disable_prefetch=True,
        # Each run gets a new process, with fresh settings and memory.
        worker_max_tasks_per_child=1,
        # Dagster captures a run's output by file descriptor.
        worker_redirect_stdouts=False,
        # A started task must stay on record for longer than any run lasts.
        result_expires=7 * 24 * 3600,
    )
    logging.getLogger("httpx").setLevel(logging.WARNING)  # or it logs every URL, tokens and all
    create_execute_job_task(app)
    app.worker_main(
        [
            "worker",
            f"--queues={','.join(queues)}",
            f"--concurrency={concurrency}",
            f"--hostname=civiclake-{os.urandom(4).hex()}@%h",
            "--loglevel=INFO",
            "--without-mingle",
            "--without-gossip",
        ]
    )
