"""The SQL that reads a table's partitions under its declared columns."""

from collections.abc import Callable, Iterable, Sequence

from duckdb import DuckDBPyConnection

from catalog_layout.engine import list_literal, paths_literal
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.local import LocalStorage

PathsSql = Callable[[Iterable[str]], str]
"""Turns keys of the lake into a SQL expression for the list of their paths."""


def paths_for(lake: Lake, connection: DuckDBPyConnection) -> PathsSql:
    """How this connection reads the lake's files where they are. A missing one is an error."""
    stored = _stored_paths(lake.storage, connection)

    def paths(keys: Iterable[str]) -> str:
        if not lake.unsaved:
            return stored(keys)
        is_unsaved = {key: lake.is_unsaved(key) for key in keys}
        in_lake = stored(key for key in is_unsaved if not is_unsaved[key])
        in_scratch = paths_literal(lake.cache.uri(key) for key in is_unsaved if is_unsaved[key])
        return f"list_concat({in_lake}, {in_scratch})"

    return paths


def _stored_paths(storage: Storage, connection: DuckDBPyConnection) -> PathsSql:
    if isinstance(storage, LocalStorage):
        return lambda keys: paths_literal(storage.local_path(key, storage.root) for key in keys)
    from catalog_layout.query.s3_ranges import RangeFileSystem
    from catalog_layout.storage.s3 import S3Storage

    assert isinstance(storage, S3Storage)
    files = RangeFileSystem(storage)
    connection.register_filesystem(files)
    return lambda keys: list_literal(files.urls(keys))


def scan_sql(table: Table, partitions: Iterable[Partition], paths_sql: PathsSql) -> str:
    filled = [partition for partition in partitions if partition.files]
    scans = []
    if own := [key for p in filled if not p.adopted for key in p.file_keys]:
        scans.append(f"SELECT * FROM {_read_parquet(paths_sql(own), table.all_columns)}")
    if adopted := [p for p in filled if p.adopted]:
        scans.append(_adopted_scan(table, adopted, paths_sql))
    return " UNION ALL ".join(scans) or empty_scan(table.all_columns)


def _adopted_scan(table: Table, partitions: Sequence[Partition], paths_sql: PathsSql) -> str:
    """Partition values come from the catalog, by each file's position in the list."""
    keys = [key for partition in partitions for key in partition.file_keys]
    # Under its own name, a column called file_index would hide DuckDB's.
    source = _read_parquet(paths_sql(keys), table.columns, prefix="_")
    selected = [f'"_{column.name}" AS "{column.name}"' for column in table.columns]
    for position, key in enumerate(table.partition_keys):
        values = list_literal(p.values[position] for p in partitions for _ in p.files)
        selected.append(f'({values})[file_index::BIGINT + 1]::{key.type} AS "{key.name}"')
    return f"SELECT {', '.join(selected)} FROM {source}"


def _read_parquet(paths: str, columns: Sequence[Column], prefix: str = "") -> str:
    # Given the schema, DuckDB opens no file to find it, and reads a column that one lacks as NULL.
    schema = ", ".join(
        f"'{c.name}': {{name: '{prefix}{c.name}', type: '{c.type}', default_value: NULL}}"
        for c in columns
    )
    return f"read_parquet({paths}, hive_partitioning := false, schema := MAP {{{schema}}})"


def empty_scan(columns: Sequence[Column]) -> str:
    nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in columns)
    return f"SELECT {nulls} WHERE false"
