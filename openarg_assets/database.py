"""Connecting to the Postgres database that holds the raw layer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psycopg
from psycopg.rows import namedtuple_row
from psycopg.sql import Composed

from catalog_layout.storage.keepalive import CLIENT_KEEPALIVE, SERVER_KEEPALIVE
from openarg_assets.errors import DatabaseUnavailableError, ErrorCategory, RawLayerError
from openarg_assets.migrations import VERSION_TABLE

Database = psycopg.Connection[Any]

REGISTRY_REVISION = "0003"
PIN_SETTINGS = (
    "set_config('search_path', 'public', false) AS path,"
    f" set_config('datestyle', 'ISO', false) AS dates, {SERVER_KEEPALIVE}"
)


def connect(url: str) -> Database:
    """Open an autocommit connection with named-tuple rows, creating the registry if need be."""
    with explained("cannot open the raw layer"):
        db = psycopg.connect(
            url,
            autocommit=True,
            row_factory=namedtuple_row,
            client_encoding="utf8",
            **CLIENT_KEEPALIVE,
        )
        # A statement that follows an advisory lock must see what the lock's last holder wrote.
        db.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        try:
            if _revision(db) != REGISTRY_REVISION:
                # Alembic and SQLAlchemy take longer to import than a small landing takes to run.
                from openarg_assets.migrations.upgrade import upgrade

                upgrade(url)
                _revision(db)
        except BaseException:
            db.close()
            raise
    return db


def _revision(db: Database) -> str | None:
    """Read the registry's revision, and pin the session's settings in the same round trip."""
    try:
        row = db.execute(
            f"SELECT version_num, {PIN_SETTINGS} FROM public.{VERSION_TABLE}"
        ).fetchone()
    except psycopg.errors.UndefinedTable:
        return None
    if row and row.version_num > REGISTRY_REVISION:
        raise RawLayerError(
            f"the raw layer in database {db.info.dbname} has format {row.version_num}, newer than"
            f" this civiclake's {REGISTRY_REVISION}: upgrade civiclake",
            ErrorCategory.DATABASE,
        )
    return row.version_num if row else None


def lock_resources(db: Database, *source_identities: str) -> None:
    """Wait for every other landing or cleanup of these resources, and bar them until commit."""
    db.execute(
        "SELECT pg_advisory_xact_lock(hashtextextended('raw_table_version_bump:' || source, 0))"
        " FROM unnest(%s::text[]) AS source",
        [sorted(source_identities)],
        prepare=True,
    )


class Deferred:
    """Takes writes as a connection does, and sends them at once: first those without values."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._script: list[bytes] = []
        self._values: dict[bytes, list[Mapping[str, Any]]] = defaultdict(list)

    def execute(
        self, query: bytes | Composed, values: Mapping[str, Any] | None = None, prepare: bool = True
    ) -> None:
        text = query if isinstance(query, bytes) else query.as_bytes(self._db)
        if values is None:
            self._script.append(text)
        else:
            self._values[text].append(values)

    def send(self) -> None:
        with self._db.cursor() as cursor:
            cursor.execute(b";\n".join(self._script), prepare=False)
            for query, values in self._values.items():
                cursor.executemany(query, values)


@cache
def statement(name: str) -> bytes:
    """The text of a query: `landing/pointers` is in landing/sql/pointers.sql."""
    folder, _, query = name.partition("/")
    return (Path(__file__).with_name(folder) / "sql" / f"{query}.sql").read_bytes()


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn an error of Postgres into one of ours, whose message begins with `doing`."""
    try:
        yield
    except UnicodeEncodeError as error:  # as from an argument typed in another encoding
        raise RawLayerError(f"{doing}: {error.object[:80]!r} is not UTF-8 text") from error
    except psycopg.Error as error:
        cause = error.diag.message_primary or " ".join(str(error).split())
        if hint := error.diag.message_hint:
            cause += f". {hint}"
        kind = RawLayerError
        if _is_outage(error):
            kind, cause = DatabaseUnavailableError, f"Postgres is unavailable: {cause}"
        raise kind(f"{doing}: {cause}", ErrorCategory.DATABASE) from error


def _is_outage(error: psycopg.Error) -> bool:
    lost_connection, shutting_down, disk_full = "08", "57P", "53100"
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith((lost_connection, shutting_down, disk_full))
