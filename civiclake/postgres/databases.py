"""Further databases on the server of a URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import psycopg
from psycopg import sql

from civiclake.errors import PostgresError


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


@contextmanager
def reaching_postgres() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise PostgresError(f"Postgres cannot be used: {' '.join(str(error).split())}") from error
