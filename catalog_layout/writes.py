"""Writing and dropping partitions: Parquet into the lake, a commit marker, then the catalog."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, InvalidInputException

from catalog_layout.commits.conversion import Converted, Data, convert
from catalog_layout.commits.inventory import CommitLog, Inventory
from catalog_layout.commits.markers import History, Written, conflict, markers_by_folder, version_of
from catalog_layout.engine import connect, parquet_sql
from catalog_layout.errors import (
    DeclarationError,
    MissingFileError,
    PartitionConflictError,
    UnknownPartitionError,
)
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


def write(
    lake: Lake,
    table: Table,
    data: Data,
    partition: Mapping[str, Value] | None = None,
    **options: Any,
) -> Written:
    """Write one partition, given a value for each key. The options are `write_partitions`'s."""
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
            by_values = {file.values: file for file in files}
            for current in lake.catalog.get(table, by_values):
                if not _same_rows(lake, connection, by_values[current.values], current):
                    raise conflict(current)
        return [_write_file(lake, connection, file, replace, redeclare) for file in files]


class Files(NamedTuple):
    """Parquet files in scratch that have all of their table's columns, partition keys included."""

    table: Table
    values: Values
    paths: Sequence[Path]


def commit_files(
    lake: Lake, parts: Sequence[Files], payload: Mapping[str, Any] | None = None
) -> None:
    """Replace several partitions in one commit, for a pipeline that declares its own tables.

    The marker goes beside the last part, which must be the same partition each time. Partitions
    that the previous commit had and this one lacks are dropped. The caller holds a lock.
    """
    last = parts[-1]
    history = History(lake, last.table, last.values, redeclare=True)
    history.register_latest()
    if not _commit(lake, history, parts, payload):
        raise PartitionConflictError(f"Another machine wrote {last.table} meanwhile. Try again.")


class DropPlan(NamedTuple):
    table: Table
    partitions: list[Partition]
    is_whole_table: bool


def plan_drop(lake: Lake, table: Table, named: Mapping[str, Value] | None = None) -> DropPlan:
    """The partitions that have these values for some of their keys or, without any, the table."""
    wanted = value_texts(table, named or {})
    found = Inventory(lake, CommitLog([table]))
    # A write or a drop that was killed may have left a commit that is not registered.
    known = {p.identity: p for p in found.retired} | found.committed | found.registered
    chosen = [p for _, p in sorted(known.items()) if wanted.items() <= p.named_values.items()]
    if wanted and not chosen:
        pairs = ", ".join(f"{key}={value!r}" for key, value in wanted.items())
        raise UnknownPartitionError(f"{table} has no partition with {pairs}.")
    return DropPlan(table, chosen, not wanted)


def apply_drop(lake: Lake, plan: DropPlan) -> None:
    """Each drop is a commit, so it outlasts a rebuild. Files that another tool wrote stay."""
    for partition in plan.partitions:
        History(lake, partition.table, partition.values).drop()
    if plan.is_whole_table:
        lake.catalog.drop(plan.table)
        files = list(lake.storage.list(plan.table.location))
        markers = (m.key for folder in markers_by_folder(files).values() for m in folder.values())
        lake.storage.delete([*markers, *(file.key for file in files if version_of(file.key))])


def remove_table(lake: Lake, table: Table) -> None:
    """Drop a table and delete its files. Markers go first, so that none outlives its files."""
    lake.catalog.drop(table)
    keys = sorted(file.key for file in lake.storage.list(table.location))
    lake.storage.delete(sorted(keys, key=lambda key: not key.endswith(".json")))


def _write_file(
    lake: Lake, connection: DuckDBPyConnection, file: Converted, replace: bool, redeclare: bool
) -> Written:
    table = file.table
    history = History(lake, table, file.values, redeclare=redeclare)
    while True:
        current = history.register_latest()
        has_new_columns = current and redeclare and current.table != table
        if current and not has_new_columns and _same_rows(lake, connection, file, current):
            history.sweep()
            return Written("unchanged", current.under(table), file.rows)
        if current and not replace:
            raise conflict(current)
        if new := _commit(lake, history, [Files(table, file.values, [file.path])]):
            return Written("replaced" if current else "written", new, file.rows)


def _commit(
    lake: Lake, history: History, parts: Sequence[Files], payload: Mapping[str, Any] | None = None
) -> Partition | None:
    """Gives the last part's new partition, or None if another writer committed first."""
    partitions: list[Partition] = []
    uploads: list[tuple[Path, str]] = []
    for table, values, paths in parts:
        location = history.next_location(partition_location(table, values))
        partitions.append(Partition(table, values, location, tuple(path.name for path in paths)))
        uploads += zip(paths, partitions[-1].file_keys, strict=True)
    lake.storage.publish(uploads)
    if not history.commit(*partitions, payload=payload):
        lake.storage.delete(key for _, key in uploads)
        return None
    history.sweep()
    return partitions[-1]


def _same_rows(
    lake: Lake, connection: DuckDBPyConnection, file: Converted, current: Partition
) -> bool:
    """Compared row by row: the bytes depend on row order, and on the library that wrote them."""
    if unreadable_columns(current.table, file.table):
        return False
    try:
        old = scan_sql(file.table, [current], paths_for(lake, connection))
        new = f"FROM {parquet_sql([file.path])}"
        counts = f"SELECT (SELECT count(*) FROM ({old})) = (SELECT count(*) FROM ({new}))"
        rest = f"SELECT count(*) = 0 FROM (({old}) EXCEPT ALL ({new}))"
        return all(connection.execute(query).fetchall()[0][0] for query in (counts, rest))
    except (MissingFileError, InvalidInputException):  # Replacing mends a damaged file.
        return False
