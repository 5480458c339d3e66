"""Dagster's code server for a home: it holds the graph, evaluates sensors and starts runs.

Dagster reloads a graph by restarting its server, behind a proxy that doubles the start-up and the
idle work. Our graph changes with the home's files, not with code, so it is rebuilt in place.
"""

import logging
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.utils import FuturesAwareThreadPoolExecutor
from dagster._grpc.__generated__.dagster_api_pb2 import ReloadCodeReply
from dagster._grpc.server import DagsterApiServer, DagsterGrpcServer, LoadedRepositories
from dagster._utils.error import serializable_error_info_from_exc_info

from civiclake.home import Home

LOCATION = "civiclake"
WATCH_SECONDS = 1
_log = logging.getLogger("dagster.code_server")


class _ReloadingServer(DagsterApiServer):
    def ReloadCode(self, _request: Any = None, _context: Any = None) -> ReloadCodeReply:
        with self._reload_lock:
            try:
                self._loaded_repositories = LoadedRepositories(
                    self._loadable_target_origin,
                    container_image=None,
                    entry_point=self._entry_point,
                    container_context=self._container_context,
                    code_location_name=LOCATION,
                )
                self._serializable_load_error = None
            except Exception as error:  # The UI shows it, until the file is mended.
                _log.error("The graph cannot be loaded: %s", error.__cause__ or error)
                self._serializable_load_error = serializable_error_info_from_exc_info(
                    sys.exc_info()
                )
            # A new id makes the webserver and the daemon fetch the graph again.
            self._server_id = str(uuid.uuid4())
        return ReloadCodeReply()


def serve_code(home: Home, socket: Path, on_loaded: Callable[[], None]) -> None:
    stopped = threading.Event()
    threads = FuturesAwareThreadPoolExecutor()
    target = LoadableTargetOrigin(
        executable_path=sys.executable,
        module_name="civiclake.definitions",
        attribute="defs",
        working_directory=str(home.dagster),
    )
    loaded = _edit_times(home)
    api = _ReloadingServer(
        stopped, _log, threads, target, lazy_load_user_code=True, location_name=LOCATION
    )

    def follow_edits(loaded: dict[str, int]) -> None:
        while not stopped.wait(WATCH_SECONDS):
            if (current := _edit_times(home)) != loaded:
                loaded = current
                api.ReloadCode()

    threading.Thread(target=follow_edits, args=[loaded], daemon=True).start()
    server = DagsterGrpcServer(stopped, api, _log, threads, socket=str(socket))
    on_loaded()  # The socket is bound, so calls wait for their answers from here on.
    server.serve()


def _edit_times(home: Home) -> dict[str, int]:
    """Of the files that shape the graph."""
    times = {}
    for path in [home.settings_file, *home.marts.glob("*")]:
        with suppress(FileNotFoundError):
            times[path.name] = path.stat().st_mtime_ns
    return times
