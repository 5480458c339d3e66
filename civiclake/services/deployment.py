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
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import wait
from pathlib import Path

import dagster as dg
import httpx
import yaml

from civiclake.errors import CiviclakeError
from civiclake.home import Home
from civiclake.migration.dagster_cursor import clear_market_cursor
from civiclake.services.instance import open_instance
from civiclake.services.processes import socket_folder
from civiclake.services.programs import ATTRIBUTE, LOCATION, MODULE, run_program
from civiclake.services.storage import HomeStorage
from civiclake.settings.process import tune_process

WATCH_SECONDS = 1
_QUIET = ("--log-level", "error")
# Dagster puts this tag on the runs that it starts on this machine.
_LOCAL_RUN_TAG = ".dagster/grpc_info"
_RELOAD = """
mutation ($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) { __typename } }
"""


def deploy(home: Home, listener: socket.socket, ready_pipe: int) -> None:
    """Return when one of the three has ended."""
    with open_instance(home) as instance:
        _fail_abandoned_runs(instance)
        clear_market_cursor(instance)
    folder = socket_folder(home)
    code_socket, workspace = folder / "code", folder / "workspace.yaml"
    location = {"socket": str(code_socket), "location_name": LOCATION}
    workspace.write_text(yaml.safe_dump({"load_from": [{"grpc_server": location}]}))

    loaded = _edit_times(home)
    gc.freeze()  # or each would copy the shared memory, by searching it for garbage
    code_server = _start(lambda: _serve_code(code_socket))
    while code_server.is_alive() and not code_socket.exists():
        time.sleep(0.05)
    processes = [
        code_server,
        _start(lambda: _serve_ui(home, workspace, listener, ready_pipe)),
        _start(lambda: _run_daemon(workspace)),
    ]
    with _watching_workers(home):
        while not wait([process.sentinel for process in processes], WATCH_SECONDS):
            if (edited := _edit_times(home)) != loaded and _reload_graph(home, listener):
                loaded = edited


def _start(program: Callable[[], None]) -> multiprocessing.process.BaseProcess:
    process = multiprocessing.get_context("fork").Process(target=_until_stopped, args=[program])
    process.start()
    return process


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


def _serve_code(path: Path) -> None:
    # It starts a second server, whose socket is a temporary file. That must be private too.
    tempfile.tempdir = str(path.parent)
    graph = ["-m", MODULE, "-a", ATTRIBUTE, "--location-name", LOCATION]
    run_program("dagster", "code-server", "start", "--socket", str(path), *graph, *_QUIET)


def _run_daemon(workspace: Path) -> None:
    HomeStorage.keeps_connections = True
    run_program("dagster-daemon", "run", "--workspace", str(workspace), *_QUIET)


def _serve_ui(home: Home, workspace: Path, listener: socket.socket, ready_pipe: int) -> None:
    import uvicorn

    from civiclake.services.ui import guarded_ui

    with guarded_ui(home, workspace) as app:
        configuration = uvicorn.Config(
            app, lifespan="off", log_level="error", proxy_headers=False, timeout_graceful_shutdown=2
        )
        configuration.load()
        os.write(ready_pipe, b".")
        uvicorn.Server(configuration).run([listener])


def _edit_times(home: Home) -> dict[str, int]:
    """Of the files that shape the graph."""
    times = {}
    for path in [home.settings_file, *home.marts.glob("*")]:
        with suppress(FileNotFoundError):
            times[path.name] = path.stat().st_mtime_ns
    return times


def _reload_graph(home: Home, listener: socket.socket) -> bool:
    """As the UI's Reload button does. Runs that are under way go on."""
    host, port = listener.getsockname()
    try:
        return httpx.post(
            f"http://{host}:{port}/graphql",
            json={"query": _RELOAD, "variables": {"name": LOCATION}},
            headers={"Authorization": f"Bearer {home.ui_token()}"},
            timeout=300,
            trust_env=False,
        ).is_success
    except httpx.TransportError:
        return False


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
