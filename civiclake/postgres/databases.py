"""Postgres URLs, and Dagster's own database on the server of one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg import sql

from civiclake.errors import PostgresError

# Short, so that a long step does not come back to a connection that has since been dropped.
CONNECTION_SECONDS = 5


def with_database(url: str, name: str) -> str:
    """As libpq reads a URL, a password may hold a `?` or a `#`."""
    server_and_database = r"^(.*?://(?:[^@/]*@)?[^/?]*)[^?]*"
    return re.sub(server_and_database, lambda found: f"{found[1]}/{quote(name, safe='')}", url)


def with_driver(url: str, scheme: str) -> str:
    return f"{scheme}://{url.partition('://')[2]}"


def dagster_database(url: str) -> str:
    """The URL of Dagster's database, which stands beside that of `url` and is made if missing."""
    with reaching_postgres(), psycopg.connect(url, autocommit=True) as db:
        name = f"{db.info.dbname}_dagster"
        if not db.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            try:
                with suppress(psycopg.errors.DuplicateDatabase, psycopg.errors.UniqueViolation):
                    db.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
            except psycopg.errors.InsufficientPrivilege as error:
                raise PostgresError(
                    f"Dagster needs a database of its own, and this user may not create {name}. "
                    "Create it, or name another in CIVICLAKE_DAGSTER_POSTGRES_URL."
                ) from error
    return with_database(url, name)


def keep_connections(storage: Any) -> None:
    """By default Dagster connects anew for each statement: some 500 times in a hospital's run."""
    storage.optimize_for_webserver(
        statement_timeout=0, pool_recycle=CONNECTION_SECONDS, max_overflow=-1
    )


@contextmanager
def reaching_postgres() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise PostgresError(f"Postgres cannot be used: {' '.join(str(error).split())}") from error
