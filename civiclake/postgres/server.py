"""The embedded server: started by the first command that needs it, and left running.

Every process of the server inherits a lock on `running.lock`. That lock, not a process id, says
whether any of them lives, so a kill -9, a reboot or a copied home cannot mislead us.
"""

import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from catalog_layout.storage.locks import file_lock, is_locked
from civiclake.errors import PostgresError
from civiclake.postgres.cluster import DATABASE, USER, prepare_cluster
from civiclake.postgres.launcher import choose_launcher, runtime_folder

# Recovery after a crash replays up to max_wal_size of log.
WAIT_SECONDS = 300
POLL_SECONDS = 0.01
MAX_LOG_BYTES = 10_000_000
# No TCP port is opened: this number is only part of the socket's file name.
PORT = 5432


class _Postmaster(NamedTuple):
    pid: int
    socket_folder: Path


class EmbeddedPostgres:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "server.log"
        self._pid_file = self.data / "postmaster.pid"
        self._running_lock = folder / "running.lock"
        self._control_lock = folder / "control.lock"

    def is_running(self) -> bool:
        return is_locked(self._running_lock)

    def start(self) -> str:
        """The URL of the raw layer's database, once the server accepts connections."""
        if url := self._url_if_ready():
            return url
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with file_lock(self._control_lock):
            launched = False
            deadline = time.monotonic() + WAIT_SECONDS
            while not (url := self._url_if_ready()):
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {WAIT_SECONDS} seconds")
                if self.is_running():
                    self._stop_if_socket_is_lost()
                    time.sleep(POLL_SECONDS)
                elif launched:
                    raise self._failure("did not start")
                else:
                    self._launch()
                    launched = True
        # Only `pg_ctl restart` reads this, and it holds absolute paths.
        (self.data / "postmaster.opts").unlink(missing_ok=True)
        return url

    def stop(self) -> bool:
        """Roll back open transactions and shut down. False if the server was not running."""
        if not self.is_running():
            return False
        with file_lock(self._control_lock):
            self._shut_down()
        return True

    def _url_if_ready(self) -> str | None:
        from psycopg import pq

        if not (postmaster := self._postmaster()):
            return None
        host = quote(str(postmaster.socket_folder))
        url = f"postgresql://{USER}@/{DATABASE}?host={host}&port={PORT}"
        return url if pq.PGconn.ping(url.encode()) == pq.Ping.OK else None

    def _postmaster(self) -> _Postmaster | None:
        if self.is_running():
            with suppress(FileNotFoundError, ValueError):
                pid, _, _, _, socket_folder, *_ = self._pid_file.read_text().split("\n")
                if socket_folder:
                    return _Postmaster(int(pid), Path(socket_folder))
        return None

    def _launch(self) -> None:
        launcher = choose_launcher(self.data)
        prepare_cluster(self.data, launcher)
        # Named for the data folder itself: the same after a restart, and another for a copy.
        identity = self.data.stat()
        socket_folder = runtime_folder() / f"{identity.st_dev:x}-{identity.st_ino:x}"
        shutil.rmtree(socket_folder, ignore_errors=True)
        launcher.hand_over(socket_folder)
        self._pid_file.unlink(missing_ok=True)
        if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old.log"))

        with file_lock(self._running_lock) as lock, self.log.open("ab") as log:
            server = launcher.spawn(
                "postgres",
                self.data,
                ["-k", str(socket_folder), "-p", str(PORT)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                pass_fds=[lock],
            )
        # If this process outlives the server, it must not keep it as a zombie.
        threading.Thread(target=server.wait, daemon=True).start()

    def _stop_if_socket_is_lost(self) -> None:
        """Someone emptied /tmp under a running server."""
        postmaster = self._postmaster()
        if postmaster and not (postmaster.socket_folder / f".s.PGSQL.{PORT}").exists():
            self._shut_down()

    def _shut_down(self) -> None:
        import psutil

        deadline = time.monotonic() + WAIT_SECONDS
        signaled = None
        while self.is_running():
            if time.monotonic() > deadline:
                raise self._failure(f"was still running after {WAIT_SECONDS} seconds")
            if not signaled and (signaled := self._postmaster()):
                with suppress(psutil.NoSuchProcess):
                    process = psutil.Process(signaled.pid)
                    if str(signaled.socket_folder) in process.cmdline():
                        process.send_signal(signal.SIGINT)
            time.sleep(POLL_SECONDS)
        if signaled:
            with suppress(OSError):
                signaled.socket_folder.rmdir()

    def _failure(self, what: str) -> PostgresError:
        last_lines = self.log.read_text(errors="replace").splitlines()[-5:]
        return PostgresError("\n".join([f"Postgres {what}. {self.log} ends:", *last_lines]))
