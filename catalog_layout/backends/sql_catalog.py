"""The catalog in SQLite or Postgres."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product, takewhile
from math import prod
from pathlib import Path

import msgspec
import sqlalchemy as sa

from catalog_layout.backends.catalog import FORMAT_VERSION, Catalog
from catalog_layout.errors import CatalogError, NewerFormatError
from catalog_layout.schema.partitions import Filters, Partition, Values, allows, folder_name
from catalog_layout.schema.tables import Table, require_compatible
from catalog_layout.storage.keepalive import CLIENT_KEEPALIVE, keep_alive

PATHS_PER_STATEMENT = 500
# With more combinations of leading values than this, the table's whole range is read instead.
MAX_RANGES = 200

SQLITE_WAIT_SECONDS = 120
POSTGRES_SCHEMA = "civiclake_catalog"
# Stands beside the format version until the catalog is rebuilt.
LOST = 0

metadata = sa.MetaData()

FORMATS = sa.Table("catalog_format", metadata, sa.Column("version", sa.Integer, primary_key=True))

TABLES = sa.Table(
    "catalog_table",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("declaration", sa.Text, nullable=False),
)

PARTITIONS = sa.Table(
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

_Condition = sa.ColumnElement[bool]
_Entry = tuple[Values, str, tuple[str, ...], dict[str, str], bool]
_entry_decoder = msgspec.json.Decoder(_Entry)


class SqlCatalog(Catalog):
    def __init__(self, place: Path | str, has_commits: Callable[[], bool]) -> None:
        """`place` is the path of a SQLite file, or the URL of a Postgres database."""
        self._is_postgres = not isinstance(place, Path)
        if isinstance(place, Path):
            place.parent.mkdir(parents=True, exist_ok=True)
            self._label = f"The catalog {place}"
            url = sa.URL.create("sqlite", database=str(place))
            self._engine = sa.create_engine(url, connect_args={"timeout": SQLITE_WAIT_SECONDS})
        else:
            url = sa.make_url(place).set(drivername="postgresql+psycopg")
            self._label = f"The catalog in Postgres database {url.database!r}"
            in_schema = {"schema_translate_map": {None: POSTGRES_SCHEMA}}
            self._engine = sa.create_engine(
                url, pool_pre_ping=True, execution_options=in_schema, connect_args=CLIENT_KEEPALIVE
            )
            sa.event.listen(self._engine, "connect", lambda db, _: keep_alive(db))
        self.is_lost = LOST in self._prepare(has_commits)

    def tables(self) -> list[Table]:
        with self._transaction() as connection:
            declarations = connection.scalars(sa.select(TABLES.c.declaration)).all()
        return sorted((msgspec.json.decode(text, type=Table) for text in declarations), key=str)

    def find_table(self, database: str, name: str) -> Table | None:
        with self._transaction() as connection:
            return _find_table(connection, f"{database}.{name}")

    def declare(self, tables: Iterable[Table], *, redeclare: bool = False) -> None:
        with self._transaction(writing=True) as connection:
            _declare(connection, tables, redeclare)

    def drop(self, table: Table) -> None:
        with self._transaction(writing=True) as connection:
            connection.execute(PARTITIONS.delete().where(_under(_path(table, ()))))
            connection.execute(TABLES.delete().where(TABLES.c.name == str(table)))

    def register(
        self,
        partitions: Sequence[Partition],
        *,
        redeclare: bool = False,
        removing: Sequence[Partition] = (),
    ) -> None:
        for partition in partitions:
            partition.require_within_limits()
        entries = {_path(p.table, p.values): _encoded(p) for p in partitions}
        with self._transaction(writing=True) as connection:
            _declare(connection, dict.fromkeys(p.table for p in partitions), redeclare)
            _delete(connection, [*entries, *(_path(p.table, p.values) for p in removing)])
            if rows := [{"path": path, "entry": entry} for path, entry in entries.items()]:
                connection.execute(PARTITIONS.insert(), rows)

    def get(self, table: Table, values: Iterable[Values]) -> list[Partition]:
        paths = {_path(table, each) for each in values}
        return self._select(table, _among(paths))

    def partitions(self, table: Table, filters: Filters | None = None) -> list[Partition]:
        filters = filters or {}
        found = self._select(table, [_narrowing(table, filters)])
        return [partition for partition in found if allows(filters, table, partition.values)]

    def count(self, table: Table) -> int:
        with self._transaction() as connection:
            query = sa.select(sa.func.count()).where(_under(_path(table, ())))
            return connection.execute(query).scalar_one()

    def mark_restored(self) -> None:
        with self._transaction(writing=True) as connection:
            connection.execute(FORMATS.delete().where(FORMATS.c.version == LOST))
        super().mark_restored()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *, writing: bool = False) -> Iterator[sa.Connection]:
        """Writers take turns. Their transactions are short, and cannot deadlock this way."""
        try:
            with self._engine.begin() as connection:
                if writing and self._is_postgres:
                    turn = sa.func.pg_advisory_xact_lock(sa.func.hashtext(POSTGRES_SCHEMA))
                    connection.execute(sa.select(turn))
                elif writing:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sa.exc.DBAPIError as error:
            raise CatalogError(f"{self._label} cannot be used: {error.orig}") from error

    def _select(self, table: Table, conditions: Iterable[_Condition]) -> list[Partition]:
        entries: list[str] = []
        with self._transaction() as connection:
            for condition in conditions:
                entries += connection.scalars(sa.select(PARTITIONS.c.entry).where(condition)).all()
        found = (Partition(table, *_entry_decoder.decode(entry)) for entry in entries)
        return sorted(found, key=lambda partition: partition.values)

    def _prepare(self, has_commits: Callable[[], bool]) -> list[int]:
        with self._transaction() as connection:
            versions = self._versions(connection)
        if not versions:
            with self._transaction(writing=True) as connection:
                versions = self._versions(connection) or self._create(connection, has_commits())
        if max(versions) > FORMAT_VERSION:
            self.close()
            raise NewerFormatError(self._label, max(versions), FORMAT_VERSION)
        return versions

    def _versions(self, connection: sa.Connection) -> list[int]:
        schema = POSTGRES_SCHEMA if self._is_postgres else None
        if not sa.inspect(connection).has_table(FORMATS.name, schema):
            return []
        return list(connection.scalars(sa.select(FORMATS.c.version)))

    def _create(self, connection: sa.Connection, is_lost: bool) -> list[int]:
        if self._is_postgres:
            connection.execute(sa.schema.CreateSchema(POSTGRES_SCHEMA, if_not_exists=True))
        metadata.create_all(connection)
        versions = [FORMAT_VERSION, LOST] if is_lost else [FORMAT_VERSION]
        connection.execute(FORMATS.insert(), [{"version": version} for version in versions])
        return versions


def _find_table(connection: sa.Connection, name: str) -> Table | None:
    text = connection.scalar(sa.select(TABLES.c.declaration).where(TABLES.c.name == name))
    return msgspec.json.decode(text, type=Table) if text else None


def _declare(connection: sa.Connection, declared: Iterable[Table], redeclare: bool) -> None:
    for table in declared:
        cataloged = _find_table(connection, str(table))
        if cataloged == table:
            continue
        if cataloged and not redeclare:
            require_compatible(cataloged, table)
        connection.execute(TABLES.delete().where(TABLES.c.name == str(table)))
        declaration = msgspec.json.encode(table).decode()
        connection.execute(TABLES.insert(), {"name": str(table), "declaration": declaration})


def _delete(connection: sa.Connection, paths: Iterable[str]) -> None:
    for among in _among(paths):
        connection.execute(PARTITIONS.delete().where(among))


def _encoded(p: Partition) -> str:
    entry: _Entry = (p.values, p.location, p.files, p.parameters, p.adopted)
    return msgspec.json.encode(entry).decode()


def _path(table: Table, values: Sequence[str]) -> str:
    return "/".join([str(table), *map(folder_name, table.key_names, values), ""])


def _under(path: str) -> _Condition:
    return (PARTITIONS.c.path >= path) & (PARTITIONS.c.path < f"{path[:-1]}0")  # "0" follows "/"


def _among(paths: Iterable[str]) -> Iterator[_Condition]:
    remaining = iter(paths)
    while batch := list(islice(remaining, PATHS_PER_STATEMENT)):
        yield PARTITIONS.c.path.in_(batch)


def _narrowing(table: Table, filters: Filters) -> _Condition:
    """A condition that holds for all partitions that the filters allow, and for few others."""
    leading = [filters[key] for key in takewhile(filters.__contains__, table.key_names)]
    while prod(map(len, leading)) > MAX_RANGES:
        leading.pop()
    condition = sa.or_(sa.false(), *(_under(_path(table, each)) for each in product(*leading)))
    for key in table.key_names[len(leading) :]:
        if len(filters.get(key, ())) == 1:
            (value,) = filters[key]
            condition &= PARTITIONS.c.path.contains(f"/{folder_name(key, value)}/", autoescape=True)
    return condition
