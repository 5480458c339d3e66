"""Locks by name. Each waits its turn, and is released when its holder dies."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from catalog_layout.errors import CatalogError


@contextmanager
def machine_lock(folder: Path, name: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / hashlib.sha256(name.encode()).hexdigest()[:32]).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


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
