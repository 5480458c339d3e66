"""Locks on files and in Postgres, and scratch folders. Each is released when its holder dies."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from catalog_layout.errors import CatalogError
from catalog_layout.storage.keepalive import CLIENT_KEEPALIVE, keep_alive

_SCRATCH_PREFIX = "work-"


@contextmanager
def file_lock(
    path: Path, *, wait: bool = True, create: bool = True, shared: bool = False
) -> Iterator[int]:
    """Lock a file or, without `create`, also a folder. Without `wait`, raises BlockingIOError.

    Yields the descriptor: a child that is passed it keeps the lock for as long as it lives.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY, 0o666)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        with file_lock(path, wait=False, create=False, shared=True):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True


@contextmanager
def postgres_lock(url: str, name: str) -> Iterator[None]:
    import psycopg

    address = "postgresql://" + url.partition("://")[2]
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(
                psycopg.connect(address, autocommit=True, **CLIENT_KEEPALIVE)
            )
            keep_alive(connection)
            connection.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"lake:{name}"])
        except psycopg.Error as error:
            raise CatalogError(f"Postgres cannot be reached to lock {name!r}: {error}") from error
        yield


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    """A working folder that is locked while its owner lives, and swept once it has died."""
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}"
    with ExitStack() as stack:
        # The root's lock keeps a sweep from finding a folder that is made but not yet locked.
        with file_lock(root, create=False):
            abandoned = ExitStack()
            for other in root.glob(f"{_SCRATCH_PREFIX}*"):
                with suppress(BlockingIOError, FileNotFoundError, PermissionError):
                    abandoned.enter_context(file_lock(other, wait=False, create=False))
                    abandoned.callback(shutil.rmtree, other, ignore_errors=True)
            folder.mkdir()
            stack.enter_context(file_lock(folder, create=False))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        abandoned.close()
        yield folder


def wait_for_owners(root: Path, seconds: float) -> bool:
    """Wait until the present working folders are freed. False if one gets older than `seconds`."""
    for folder in list(root.glob(f"{_SCRATCH_PREFIX}*")):
        with suppress(FileNotFoundError):
            while is_locked(folder):
                if time.time() > folder.stat().st_mtime + seconds:
                    return False
                time.sleep(0.02)
    return True
