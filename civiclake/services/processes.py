"""Finding and stopping what `civiclake up` started, also after it was itself killed."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from catalog_layout.storage.locks import is_locked
from civiclake.errors import CiviclakeError
from civiclake.home import HOME_VARIABLE, Home
from civiclake.postgres.launcher import runtime_folder

# Every Dagster process of a home inherits this variable, with a value that only that home has.
MARK_VARIABLE = "CIVICLAKE_SERVICE"
GRACE_SECONDS = 15
SUPERVISOR_GRACE_SECONDS = 120


class Supervisor(msgspec.Struct):
    """What a running `civiclake up` writes in the file that it keeps locked."""

    pid: int
    url: str


def supervisor_file(home: Home) -> Path:
    return home.dagster / "up.lock"


def running_supervisor(home: Home) -> Supervisor | None:
    path = supervisor_file(home)
    while is_locked(path):
        with suppress(msgspec.DecodeError):  # it has the lock, and is about to write
            return msgspec.json.decode(path.read_bytes(), type=Supervisor)
        time.sleep(0.05)
    return None


def ui_link(home: Home, url: str) -> str:
    return f"{url}/?token={home.ui_token()}"


def dagster_variables(home: Home) -> dict[str, str]:
    """What one of Dagster's own programs needs in its environment to work on this home."""
    return {HOME_VARIABLE: str(home.path), "DAGSTER_HOME": str(home.dagster)}


def socket_folder(home: Home) -> Path:
    """Where Dagster's processes reach each other, and no other account can."""
    folder = runtime_folder() / f"dagster-{mark_of(home)}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def mark_of(home: Home) -> str:
    """Follows a home that is moved, and differs for a copy."""
    folder = home.path.stat()
    return f"{folder.st_dev}-{folder.st_ino}"


def stop_everything(home: Home) -> bool:
    """Stop the UI, the daemon, their runs and Postgres. False if nothing was running."""
    if supervisor := running_supervisor(home):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(supervisor.pid).terminate()
        if not _wait_until(lambda: not is_locked(supervisor_file(home)), SUPERVISOR_GRACE_SECONDS):
            raise CiviclakeError(f"`civiclake up` (process {supervisor.pid}) does not stop.")
    return any([supervisor, stop_dagster(home), home.embedded_postgres.stop()])


def stop_dagster(home: Home) -> bool:
    """Interrupt each process, so that runs record their end, and kill those that linger."""
    found = processes = _dagster_processes(home)
    ending = signal.SIGTERM
    while processes:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(ending)
        _wait_until(lambda: not _dagster_processes(home), GRACE_SECONDS)
        processes, ending = _dagster_processes(home), signal.SIGKILL
    shutil.rmtree(socket_folder(home))
    return bool(found)


def _dagster_processes(home: Home) -> list[psutil.Process]:
    mark = mark_of(home)
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARK_VARIABLE) == mark
    ]


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return holds
