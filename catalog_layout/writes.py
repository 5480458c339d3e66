"""Writing a partition: Parquet into the lake, a commit marker, then the catalog."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from catalog_layout.commits.conversion import Data, Draft, convert
from catalog_layout.commits.markers import History, Written, conflict
from catalog_layout.commits.record import Commit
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
    *,
    replace: bool = False,
    redeclare: bool = False,
    missing_as_null: bool = False,
) -> Written:
    """Write one partition, which can be queried as soon as this returns.

    Args:
        data: a DataFrame, an Arrow table or batch reader, or the path of a Parquet file.
        partition: a value for each of the table's partition keys.
        replace: allow other rows than the partition has. The same rows, in any order, are
            always allowed, and change nothing.
        redeclare: let an unpartitioned table take new columns along with its new rows.
        missing_as_null: allow data that lacks columns, such as one added since it was made.
    """
    if partition_values(table, partition or {}) and redeclare:
        raise DeclarationError(f"{table} has partitions, so one write cannot redeclare it.")
    with _drafted(lake, table, data, partition, missing_as_null) as (connection, [draft]):
        if not redeclare:
            lake.catalog.declare([table])
        return _commit_draft(lake, connection, table, draft, replace, redeclare)


def write_partitions(
    lake: Lake,
    table: Table,
    data: Data,
    partition: Mapping[str, Value] | None = None,
    *,
    replace: bool = False,
    missing_as_null: bool = False,
    name: str = "",
) -> list[Written]:
    """As `write`, for rows that have their own values for the keys that `partition` leaves out.

    A row that does not fit, or a partition that has other rows, is found before any is written.
    `name` is what errors call the data.
    """
    with _drafted(lake, table, data, partition, missing_as_null, name) as (connection, drafts):
        lake.catalog.declare([table])
        if len(drafts) > 1 and not replace:
            by_values = {draft.values: draft for draft in drafts}
            for current in lake.catalog.get(table, by_values):
                if not _same_rows(lake, connection, table, current, by_values[current.values].path):
                    raise conflict(current)
        return [_commit_draft(lake, connection, table, draft, replace, False) for draft in drafts]


class Files(NamedTuple):
    """Parquet files in scratch that have all of their table's columns, partition keys included."""

    table: Table
    values: Values
    paths: Sequence[Path]


def commit_files(
    lake: Lake, parts: Sequence[Files | Partition], payload: Mapping[str, Any] | None = None
) -> Commit:
    """Replace several partitions in one commit, for a pipeline that declares its own tables.

    The last part names the commit, and is the same partition each time. A `Partition` of the
    commit before is kept as it is, and one that is left out is dropped. The caller holds a lock.
    """
    last = parts[-1]
    history = History(lake, last.table, last.values)
    history.settle(redeclare=True)
    partitions: list[Partition] = []
    uploads: list[tuple[Path, str]] = []
    for part in parts:
        if isinstance(part, Partition):
            partitions.append(part)
            continue
        location = history.next_location(partition_location(part.table, part.values))
        names = tuple(path.name for path in part.paths)
        partitions.append(Partition(part.table, part.values, location, names))
        uploads += zip(part.paths, partitions[-1].file_keys, strict=True)
    lake.storage.publish(uploads)
    if not history.commit(*partitions, payload=payload):
        raise PartitionConflictError(f"Another machine wrote {last.table} meanwhile. Try again.")
    history.settle(redeclare=True)
    history.sweep()
    return Commit.of(partitions, payload)


def remove_table(lake: Lake, table: Table) -> None:
    """Drop a table and delete its files. Markers go first, so that none outlives its files."""
    lake.catalog.drop(table)
    keys = sorted(file.key for file in lake.storage.list(table.location))
    lake.storage.delete(sorted(keys, key=lambda key: not key.endswith(".json")))


@contextmanager
def _drafted(
    lake: Lake,
    table: Table,
    data: Data,
    named: Mapping[str, Value] | None,
    missing_as_null: bool,
    name: str = "",
) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[Draft]]]:
    given = value_texts(table, named or {})
    with lake.scratch() as scratch, connect(scratch, lake.memory_limit) as connection:
        drafts = convert(
            connection, table, given, data, scratch, missing_as_null=missing_as_null, name=name
        )
        yield connection, drafts


def _commit_draft(
    lake: Lake,
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    draft: Draft,
    replace: bool,
    redeclare: bool,
) -> Written:
    history = History(lake, table, draft.values)
    while True:
        current = history.settle(redeclare=redeclare)
        comparable = current and not (redeclare and current.table != table)
        if current and comparable and _same_rows(lake, connection, table, current, draft.path):
            history.sweep()
            return Written("unchanged", current.under(table), draft.rows)
        if current and not replace:
            raise conflict(current)
        new = Partition(table, draft.values, history.next_location(), (FILE_NAME,))
        lake.storage.publish([(draft.path, new.file_keys[0])])
        if history.commit(new):
            history.settle(redeclare=redeclare)
            history.sweep()
            return Written("replaced" if current else "written", new, draft.rows)
        lake.storage.delete(new.file_keys)


def _same_rows(
    lake: Lake, connection: duckdb.DuckDBPyConnection, table: Table, current: Partition, draft: Path
) -> bool:
    """Compared row by row: the bytes depend on row order, and on the library that wrote them."""
    if unreadable_columns(current.table, table):
        return False
    try:
        old = scan_sql(table, [current], paths_for(lake, connection))
        new = scan_sql(
            table,
            [Partition(table, current.values, "", (FILE_NAME,))],
            lambda _: paths_literal([draft]),
        )
        counts = f"SELECT (SELECT count(*) FROM ({old})) = (SELECT count(*) FROM ({new}))"
        rest = f"SELECT count(*) = 0 FROM (({old}) EXCEPT ALL ({new}))"
        return all(connection.execute(query).fetchall()[0][0] for query in (counts, rest))
    except (MissingFileError, duckdb.InvalidInputException):  # Replacing mends a damaged file.
        return False
