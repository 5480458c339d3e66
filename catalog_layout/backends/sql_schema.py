"""The SQL catalog's own tables, and connections to the database that holds them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from catalog_layout.backends.catalog import FORMAT_VERSION
from catalog_layout.errors import CatalogError, NewerFormatError

SQLITE_WAIT_SECONDS = 120
POSTGRES_SCHEMA = "civiclake_catalog"
# Stands beside the format version until the catalog is rebuilt.
LOST = 0

metadata = sa.MetaData()

formats = sa.Table("catalog_format", metadata, sa.Column("version", sa.Integer, primary_key=True))

tables = sa.Table(
    "catalog_table",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("declaration", sa.Text, nullable=False),
)

partitions = sa.Table(
    "catalog_partition",
    metadata,
    # The table's name and the escaped values, as a path that ends in "/". It sorts by bytes,
    # so the partitions that share leading values are one range of the primary key.
    sa.Column(
        "path", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True
    ),
    sa.Column("entry", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)


class Database:
    """A SQLite file or a Postgres database, prepared on first use."""

    def __init__(self, place: Path | str, has_commits: Callable[[], bool]) -> None:
        self.is_postgres = not isinstance(place, Path)
        if isinstance(place, Path):
            place.parent.mkdir(parents=True, exist_ok=True)
            self.label = f"The catalog {place}"
            self.engine = sa.create_engine(
                sa.URL.create("sqlite", database=str(place)),
                connect_args={"timeout": SQLITE_WAIT_SECONDS},
            )
        else:
            url = sa.make_url(place).set(drivername="postgresql+psycopg")
            self.label = f"The catalog in Postgres database {url.database!r}"
            self.engine = sa.create_engine(
                url,
                pool_pre_ping=True,
                execution_options={"schema_translate_map": {None: POSTGRES_SCHEMA}},
            )
        self.is_lost = LOST in self._prepare(has_commits)

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[sa.Connection]:
        """Writers take turns. Their transactions are short, and cannot deadlock this way."""
        try:
            with self.engine.begin() as connection:
                if writing and self.is_postgres:
                    turn = sa.func.pg_advisory_xact_lock(sa.func.hashtext(POSTGRES_SCHEMA))
                    connection.execute(sa.select(turn))
                elif writing:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sa.exc.DBAPIError as error:
            raise CatalogError(f"{self.label} cannot be used: {error.orig}") from error

    def _prepare(self, has_commits: Callable[[], bool]) -> list[int]:
        with self.transaction() as connection:
            versions = self._versions(connection)
        if not versions:
            with self.transaction(writing=True) as connection:
                versions = self._versions(connection) or self._create(connection, has_commits())
        if max(versions) > FORMAT_VERSION:
            self.engine.dispose()
            raise NewerFormatError(self.label, max(versions), FORMAT_VERSION)
        return versions

    def _versions(self, connection: sa.Connection) -> list[int]:
        schema = POSTGRES_SCHEMA if self.is_postgres else None
        if not sa.inspect(connection).has_table(formats.name, schema):
            return []
        return list(connection.scalars(sa.select(formats.c.version)))

    def _create(self, connection: sa.Connection, is_lost: bool) -> list[int]:
        if self.is_postgres:
            connection.execute(sa.schema.CreateSchema(POSTGRES_SCHEMA, if_not_exists=True))
        metadata.create_all(connection)
        versions = [FORMAT_VERSION, LOST] if is_lost else [FORMAT_VERSION]
        connection.execute(formats.insert(), [{"version": version} for version in versions])
        return versions
