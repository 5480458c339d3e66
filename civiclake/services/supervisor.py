"""`civiclake up`: Postgres, Dagster's UI and its daemon, kept running until told to stop."""

import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import msgspec

from catalog_layout.storage.locks import file_lock
from civiclake.errors import CiviclakeError
from civiclake.home import Home
from civiclake.services import processes

HOST = "127.0.0.1"
WATCH_SECONDS = 5
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def serve(
    home: Home, port: int, announce: Callable[[str], None], beside: AbstractContextManager[None]
) -> None:
    """Return after Ctrl-C or `civiclake down`, with nothing left running, `beside` included."""
    url = f"http://{HOST}:{port}"
    link = processes.ui_link(home, url)
    with _as_only_supervisor(home, url):
        processes.stop_dagster(home)
        with _listen(port) as listener, _stopping_everything(home), beside:
            ready, readying = os.pipe()
            dagster = _start_dagster(home, listener, readying)
            while dagster.poll() is None:
                home.postgres_url()  # starts the embedded server, and again if it dies
                if select.select([ready], [], [], WATCH_SECONDS)[0]:
                    os.read(ready, 1)
                    announce(link)
            raise CiviclakeError("Dagster stopped by itself. Its messages above say why.")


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


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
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


def _start_dagster(home: Home, listener: socket.socket, pipe: int) -> "subprocess.Popen[bytes]":
    handed = [listener.fileno(), pipe]
    variables = {processes.MARK_VARIABLE: processes.mark_of(home), "PYTHONWARNINGS": "ignore"}
    return subprocess.Popen(
        [sys.executable, "-m", "civiclake.services.deployment", *map(str, handed)],
        cwd=home.dagster,
        env=os.environ | processes.dagster_variables(home) | variables,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        pass_fds=handed,
        start_new_session=True,
    )
