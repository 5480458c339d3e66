"""A lock for machines that share only S3: an object that its holder renews and then deletes."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.local import LocalStorage

RENEW_SECONDS = 10
EXPIRE_SECONDS = 120
POLL_SECONDS = 0.2


@contextmanager
def lease(storage: Storage, name: str, local_folder: Path) -> Iterator[None]:
    """Hold this machine's lock of that name first, so that its own stale lease is known as one."""
    key = f"_locks/{hashlib.sha256(name.encode()).hexdigest()[:32]}"
    local = LocalStorage(local_folder)
    local.create("machine", os.urandom(16).hex().encode())
    machine = local.read("machine")
    _acquire(storage, key, machine)
    released = threading.Event()

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(CatalogError):  # The next try is still in time.
                storage.write(key, machine)

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        storage.delete([key])


def _acquire(storage: Storage, key: str, machine: bytes) -> None:
    # Clocks differ, so a lease's age is counted from when this machine first saw it.
    first_seen: dict[float, float] = {}
    while not storage.create(key, machine):
        with suppress(MissingFileError):
            if storage.read(key) == machine:
                storage.write(key, machine)
                return
            seen_at = first_seen.setdefault(storage.stat(key).modified, time.monotonic())
            if time.monotonic() - seen_at > EXPIRE_SECONDS:
                storage.write(key, machine)
                time.sleep(RENEW_SECONDS)  # Of several that take it over, the last one has it.
        time.sleep(POLL_SECONDS)
