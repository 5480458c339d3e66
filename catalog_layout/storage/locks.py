"""Locks on files, on folders and in Postgres. Each is released when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from catalog_layout.errors import CatalogError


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
            connection = stack.enter_context(psycopg.connect(address, autocommit=True))
            connection.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"lake:{name}"])
        except psycopg.Error as error:
            raise CatalogError(f"Postgres cannot be reached to lock {name!r}: {error}") from error
        yield
