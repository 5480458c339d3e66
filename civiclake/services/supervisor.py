"""`civiclake up`: Postgres, Dagster's UI and its daemon, kept running until told to stop."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

import dagster as dg
import httpx
import msgspec

from catalog_layout.storage.locks import file_lock
from civiclake.demo import portal
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from civiclake.services import processes
from civiclake.services.instance import dagster_variables, open_instance, shipped_file

HOST = "127.0.0.1"
WATCH_SECONDS = 1
RELOAD_SECONDS = 180
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Dagster puts this tag on the runs that it starts on this machine.
_LOCAL_RUN_TAG = ".dagster/grpc_info"


def serve(home: Home, port: int, announce: Callable[[str], None]) -> None:
    """Return after Ctrl-C or `civiclake down`, with nothing left running."""
    url = f"http://{HOST}:{port}"
    with _as_only_supervisor(home, url):
        processes.stop_dagster(home)
        _require_free(port)
        with _stopping_everything(home), _sample_sources(home), _watching_workers(home):
            _fail_abandoned_runs(home)
            dagster = _start_dagster(home, port)
            with httpx.Client(base_url=url, trust_env=False, timeout=RELOAD_SECONDS) as ui:
                _watch(home, dagster, ui, lambda: announce(url))


@contextmanager
def _as_only_supervisor(home: Home, url: str) -> Iterator[None]:
    if other := processes.running_supervisor(home):
        raise CiviclakeError(f"{home.path} is already up, at {other.url}.")
    home.dagster.mkdir(exist_ok=True)
    path = processes.supervisor_file(home)
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(path, wait=False))
        except BlockingIOError as error:
            raise CiviclakeError(f"{path} is held by another civiclake command.") from error
        path.write_bytes(msgspec.json.encode(processes.Supervisor(os.getpid(), url)))
        yield


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise CiviclakeError(f"port {port}: {cause}. Choose another with --port.") from error


@contextmanager
def _stopping_everything(home: Home) -> Iterator[None]:
    # A shell's background job starts with SIGINT ignored, and Dagster would inherit that.
    previous = [signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS]
    if previous[-1] == signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        processes.stop_dagster(home)
        home.embedded_postgres.stop()
        for number, handler in zip(_STOP_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


def _sample_sources(home: Home) -> AbstractContextManager[None]:
    """The demo's portal must answer for its assets to be materialized from the UI."""
    return portal.serving(home) if home.is_demo else nullcontext()


def _watching_workers(home: Home) -> AbstractContextManager[None]:
    if not home.settings.broker_url:
        return nullcontext()
    from civiclake.services.celery_launcher import watching_starts

    return watching_starts(home)


def _fail_abandoned_runs(home: Home) -> None:
    """After a crash they would keep their places in the queue. Once failed, they are retried."""
    under_way = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    with open_instance(home) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=under_way)):
            if _LOCAL_RUN_TAG in run.tags:
                instance.report_run_failed(run, "civiclake stopped while this run was under way.")


def _start_dagster(home: Home, port: int) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-W", "ignore", "-m", "dagster", "dev"]
    command += ["--workspace", str(shipped_file("workspace.yaml"))]
    command += ["--host", HOST, "--port", str(port)]
    command += ["--log-level", "error", "--code-server-log-level", "error"]
    mark = {processes.MARK_VARIABLE: processes.mark_of(home)}
    return subprocess.Popen(
        command,
        cwd=home.dagster,
        env=os.environ | dagster_variables(home) | mark,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
    )


def _watch(
    home: Home, dagster: "subprocess.Popen[bytes]", ui: httpx.Client, on_ready: Callable[[], None]
) -> None:
    """Restart Postgres if it dies, and reload the graph when the files that shape it change."""
    loaded = _edit_times(home)
    is_ready = False
    while dagster.poll() is None:
        home.postgres_url()
        with suppress(httpx.HTTPError):
            if not is_ready:
                ui.get("/server_info").raise_for_status()
                is_ready = True
                on_ready()
            elif (current := _edit_times(home)) != loaded:
                ui.post("/graphql", json={"query": "mutation { reloadWorkspace { __typename } }"})
                loaded = current
        time.sleep(WATCH_SECONDS)
    raise CiviclakeError("Dagster stopped by itself. Its messages above say why.")


def _edit_times(home: Home) -> dict[str, int]:
    times = {}
    for path in [home.settings_file, *home.marts.glob("*")]:
        with suppress(FileNotFoundError):
            times[path.name] = path.stat().st_mtime_ns
    return times
