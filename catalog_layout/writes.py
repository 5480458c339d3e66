"""Writing a partition: Parquet into the lake, a commit marker, then the catalog."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from catalog_layout.commits.conversion import Converted, Data, convert
from catalog_layout.commits.markers import History, Written, conflict
from catalog_layout.engine import connect, paths_literal
from catalog_layout.errors import DeclarationError, MissingFileError, PartitionConflictError
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for, scan_sql
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import (
    Partition,
    Value,
    Values,
    partition_location,
    partition_values,
    value_texts,
)
from catalog_layout.schema.tables import Table

FILE_NAME = "part-0.parquet"


def write(
    lake: Lake,
    table: Table,
    data: Data,
    partition: Mapping[str, Value] | None = None,
    **options: Any,
) -> Written:
    """`write_partitions` for exactly one partition, of which `partition` gives every value."""
    partition_values(table, partition or {})
    [written] = write_partitions(lake, table, data, partition, **options)
    return written


def write_partitions(
    lake: Lake,
    table: Table,
    data: Data,
    partition: Mapping[str, Value] | None = None,
    *,
    replace: bool = False,
    redeclare: bool = False,
    missing_as_null: bool = False,
    name: str = "",
) -> list[Written]:
    """Write rows, which can be queried as soon as this returns.

    A row that does not fit, or a partition that has other rows, is found before any is written.

    Args:
        data: a DataFrame, an Arrow table or batch reader, or the path of a Parquet file.
        partition: values for partition keys. The rows supply those that it leaves out.
        replace: allow other rows than a partition has. The same rows, in any order, are
            always allowed, and change nothing.
        redeclare: let an unpartitioned table take new columns along with its new rows.
        missing_as_null: allow data that lacks columns, such as one added since it was made.
        name: what errors call the data.
    """
    if table.partition_keys and redeclare:
        raise DeclarationError(f"{table} has partitions, so one write cannot redeclare it.")
    given = value_texts(table, partition or {})
    with lake.scratch() as scratch, connect(scratch, lake.memory_limit) as connection:
        files = convert(
            connection, table, given, data, scratch, missing_as_null=missing_as_null, name=name
        )
        if not redeclare:
            lake.catalog.declare([table])
        if len(files) > 1 and not replace:
            paths = {file.values: file.path for file in files}
            for current in lake.catalog.get(table, paths):
                if not _same_rows(lake, connection, table, current, paths[current.values]):
                    raise conflict(current)
        return [_commit(lake, connection, table, file, replace, redeclare) for file in files]


class Files(NamedTuple):
    """Parquet files in scratch that have all of their table's columns, partition keys included."""

    table: Table
    values: Values
    paths: Sequence[Path]


def commit_files(
    lake: Lake, parts: Sequence[Files], payload: Mapping[str, Any] | None = None
) -> None:
    """Replace several partitions in one commit, for a pipeline that declares its own tables.

    The last part names the commit, and is the same partition each time. A partition of the
    commit before that is left out is dropped. The caller holds a lock.
    """
    last = parts[-1]
    history = History(lake, last.table, last.values)
    history.settle(redeclare=True)
    partitions: list[Partition] = []
    uploads: list[tuple[Path, str]] = []
    for part in parts:
        location = history.next_location(partition_location(part.table, part.values))
        names = tuple(path.name for path in part.paths)
        partitions.append(Partition(part.table, part.values, location, names))
        uploads += zip(part.paths, partitions[-1].file_keys, strict=True)
    lake.storage.publish(uploads)
    if not history.commit(*partitions, payload=payload):
        raise PartitionConflictError(f"Another machine wrote {last.table} meanwhile. Try again.")
    history.settle(redeclare=True)
    history.sweep()


def remove_table(lake: Lake, table: Table) -> None:
    """Drop a table and delete its files. Markers go first, so that none outlives its files."""
    lake.catalog.drop(table)
    keys = sorted(file.key for file in lake.storage.list(table.location))
    lake.storage.delete(sorted(keys, key=lambda key: not key.endswith(".json")))


def _commit(
    lake: Lake,
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    file: Converted,
    replace: bool,
    redeclare: bool,
) -> Written:
    history = History(lake, table, file.values)
    while True:
        current = history.settle(redeclare=redeclare)
        comparable = current and not (redeclare and current.table != table)
        if current and comparable and _same_rows(lake, connection, table, current, file.path):
            history.sweep()
            return Written("unchanged", current.under(table), file.rows)
        if current and not replace:
            raise conflict(current)
        new = Partition(table, file.values, history.next_location(), (FILE_NAME,))
        lake.storage.publish([(file.path, new.file_keys[0])])
        if history.commit(new):
            history.settle(redeclare=redeclare)
            history.sweep()
            return Written("replaced" if current else "written", new, file.rows)
        lake.storage.delete(new.file_keys)


def _same_rows(
    lake: Lake, connection: duckdb.DuckDBPyConnection, table: Table, current: Partition, file: Path
) -> bool:
    """Compared row by row: the bytes depend on row order, and on the library that wrote them."""
    if unreadable_columns(current.table, table):
        return False
    try:
        old = scan_sql(table, [current], paths_for(lake, connection))
        new = scan_sql(
            table,
            [Partition(table, current.values, "", (FILE_NAME,))],
            lambda _: paths_literal([file]),
        )
        counts = f"SELECT (SELECT count(*) FROM ({old})) = (SELECT count(*) FROM ({new}))"
        rest = f"SELECT count(*) = 0 FROM (({old}) EXCEPT ALL ({new}))"
        return all(connection.execute(query).fetchall()[0][0] for query in (counts, rest))
    except (MissingFileError, duckdb.InvalidInputException):  # Replacing mends a damaged file.
        return False
