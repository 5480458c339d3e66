"""Dagster as it is deployed in production: a code server, the webserver and the daemon.

`civiclake up` runs this as a program, and hands it the UI's listening socket and a pipe, on which
it writes once the UI shows the graph. The three are forked from it, so Dagster is imported once.
"""

import gc
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import wait
from multiprocessing.synchronize import Event
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster._grpc import server_watcher
from dagster._utils.log import configure_loggers

from civiclake.errors import CiviclakeError
from civiclake.home import Home
from civiclake.services.code_server import LOCATION, serve_code
from civiclake.services.instance import open_instance
from civiclake.services.processes import socket_folder
from civiclake.settings.process import tune_process

# How often the webserver and the daemon ask whether the graph has changed.
GRAPH_POLL_SECONDS = 4
# Dagster puts this tag on the runs that it starts on this machine.
_LOCAL_RUN_TAG = ".dagster/grpc_info"


def deploy(home: Home, listener: socket.socket, ready_pipe: int) -> None:
    """Return when one of the three has ended."""
    with open_instance(home) as instance:
        _fail_abandoned_runs(instance)
    configure_loggers(log_level="ERROR")
    folder = socket_folder(home)
    code_socket, workspace = folder / "code", folder / "workspace.yaml"
    location = {"socket": str(code_socket), "location_name": LOCATION}
    workspace.write_text(yaml.safe_dump({"load_from": [{"grpc_server": location}]}))

    forking = multiprocessing.get_context("fork")
    loaded = forking.Event()
    programs = [
        lambda: serve_code(home, code_socket, loaded.set),
        lambda: _serve_ui(home, workspace, loaded, listener, ready_pipe),
        lambda: _run_daemon(workspace, loaded),
    ]
    server_watcher.WATCH_INTERVAL = GRAPH_POLL_SECONDS
    gc.freeze()  # or each would copy the shared memory, by searching it for garbage
    processes = [forking.Process(target=_until_stopped, args=[each]) for each in programs]
    for process in processes:
        process.start()
    with _watching_workers(home):
        wait([process.sentinel for process in processes])


def _fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """After a crash they would keep their places in the queue. Once failed, they are retried."""
    under_way = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=under_way)):
        if _LOCAL_RUN_TAG in run.tags:
            instance.report_run_failed(run, "civiclake stopped while this run was under way.")


def _until_stopped(program: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        program()


def _serve_ui(
    home: Home, workspace: Path, loaded: Event, listener: socket.socket, ready_pipe: int
) -> None:
    import uvicorn
    from dagster_webserver.app import create_app_from_workspace_process_context

    from civiclake.services.guard import Guard

    with dg.DagsterInstance.get() as instance:
        loaded.wait()
        target = WorkspaceFileTarget(paths=[str(workspace)])
        with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
            configuration = uvicorn.Config(
                Guard(create_app_from_workspace_process_context(context), home.ui_token()),
                lifespan="off",
                log_level="error",
                proxy_headers=False,
                timeout_graceful_shutdown=2,
            )
            configuration.load()
            os.write(ready_pipe, b".")
            uvicorn.Server(configuration).run([listener])


def _run_daemon(workspace: Path, loaded: Event) -> None:
    from dagster._daemon.cli import run_command

    loaded.wait()
    run_command(["--workspace", str(workspace), "--log-level", "error"])


def _watching_workers(home: Home) -> AbstractContextManager[None]:
    if not home.settings.broker_url:
        return nullcontext()
    from civiclake.services.celery_launcher import watching_starts

    return watching_starts(home)


if __name__ == "__main__":
    tune_process()
    listening, pipe = map(int, sys.argv[1:])
    try:
        deploy(Home.from_environment(), socket.socket(fileno=listening), pipe)
    except CiviclakeError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
    os._exit(1)  # without waiting for the others: `up` sees this end, and stops them
