"""Writing and dropping partitions. Readers see all that one call does, or none of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from duckdb import DuckDBPyConnection, InvalidInputException

from catalog_layout.commits.conversion import Converted, Data, convert
from catalog_layout.commits.inventory import CommitLog, Inventory
from catalog_layout.commits.journal import erase, open_journal
from catalog_layout.commits.record import Commit, Written
from catalog_layout.commits.versions import (
    conflict,
    next_version,
    record_key,
    record_keys,
    records_of,
)
from catalog_layout.engine import connect, parquet_sql
from catalog_layout.errors import (
    DeclarationError,
    MissingFileError,
    UnknownPartitionError,
)
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for, scan_sql
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import (
    Partition,
    Value,
    Values,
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
        with open_journal(lake, table.location) as journal:
            registered = {p.values: p for p in lake.catalog.get(table, (f.values for f in files))}
            written = [
                _outcome(lake, connection, file, registered.get(file.values), replace, redeclare)
                for file in files
            ]
            uploads = [
                (file.path, each.partition.file_keys[0])
                for file, each in zip(files, written, strict=True)
                if each.status != "unchanged"
            ]
            journal.commit(records_of(lake.storage, written), uploads, redeclare=redeclare)
    return written


class Files(NamedTuple):
    """Parquet files in scratch that have all of their table's columns, partition keys included."""

    table: Table
    values: Values
    paths: Sequence[Path]
    parameters: Mapping[str, str] = {}
    """What the catalog keeps with the partition."""


def commit_files(
    lake: Lake, parts: Sequence[Files], payload: Mapping[str, Any] | None = None
) -> None:
    """Replace several partitions in one commit, for a pipeline that declares its own tables.

    The record goes beside the last part, which must be the same partition each time. Partitions
    that the previous commit had and this one lacks are dropped.
    """
    commit_each(lake, [parts], payload)


def commit_each(
    lake: Lake, groups: Sequence[Sequence[Files]], payload: Mapping[str, Any] | None = None
) -> None:
    """`commit_files` for each group, in one change. Their last parts are all of one table."""
    if not groups:
        return
    with open_journal(lake, groups[0][-1].table.location) as journal:
        records: dict[str, Commit] = {}
        uploads: list[tuple[Path, str]] = []
        for parts in groups:
            partitions = []
            for table, values, paths, parameters in parts:
                new = next_version(lake.storage, table, values, (path.name for path in paths))
                partitions.append(msgspec.structs.replace(new, parameters=dict(parameters)))
                uploads += zip(paths, new.file_keys, strict=True)
            records[record_key(parts[-1].table, parts[-1].values)] = Commit.of(partitions, payload)
        journal.commit(records, uploads, redeclare=True)


def latest_commit(lake: Lake, table: Table, values: Values = ()) -> Commit | None:
    """The record of the last `commit_files` whose last part was this partition."""
    return Commit.find(lake.storage, record_key(table, values))


class DropPlan(NamedTuple):
    table: Table
    partitions: list[Partition]
    is_whole_table: bool


def plan_drop(lake: Lake, table: Table, named: Mapping[str, Value] | None = None) -> DropPlan:
    """The partitions that have these values for some of their keys or, without any, the table."""
    wanted = value_texts(table, named or {})
    found = Inventory(lake, CommitLog([table]))
    # A write or a drop that was killed may have left files that are not registered.
    unregistered = {p.identity: p for p in found.other_versions if not p.adopted} | found.committed
    known = {key: p for key, p in (unregistered | found.registered).items() if key[0] == str(table)}
    chosen = [p for _, p in sorted(known.items()) if wanted.items() <= p.named_values.items()]
    if wanted and not chosen:
        pairs = ", ".join(f"{key}={value!r}" for key, value in wanted.items())
        raise UnknownPartitionError(f"{table} has no partition with {pairs}.")
    return DropPlan(table, chosen, not wanted)


def apply_drop(lake: Lake, plan: DropPlan) -> None:
    """Their earlier versions are deleted too. Files that another tool wrote stay."""
    table = plan.table
    with open_journal(lake, table.location) as journal:
        records = {record_key(p.table, p.values): [p] for p in plan.partitions}
        if plan.is_whole_table:
            records = {key: [] for key in record_keys(lake.storage.list(table.location))} | records
        journal.remove(records)
    erase(lake, table.location)
    # The table goes last, so that a drop that was killed can be asked for again.
    with open_journal(lake, table.location):
        if plan.is_whole_table and not lake.catalog.count(table):
            lake.catalog.drop(table)


def remove_table(lake: Lake, table: Table) -> None:
    """Drop a table, and delete every file in its folder, even those of another tool."""
    apply_drop(lake, plan_drop(lake, table))
    lake.storage.delete([file.key for file in lake.storage.list(table.location)])


def erase_replaced(lake: Lake, table: Table) -> None:
    """Delete the table's earlier versions now, as they hold rows that were removed."""
    erase(lake, table.location)


def _outcome(
    lake: Lake,
    connection: DuckDBPyConnection,
    file: Converted,
    current: Partition | None,
    replace: bool,
    redeclare: bool,
) -> Written:
    """What writing the file will do. Raises if it may not be written."""
    table = file.table
    if current:
        commit = latest_commit(lake, table, file.values)
        was = commit.partitions[-1].table if commit else table
        has_other_columns = was != table if redeclare else unreadable_columns(was, table)
        is_same = not has_other_columns and _same_rows(lake, connection, file, current)
        if is_same and commit:  # Without one, writing the rows again mends the record.
            return Written("unchanged", current, file.rows)
        if not is_same and not replace:
            raise conflict(current)
    new = next_version(lake.storage, table, file.values, [file.path.name])
    return Written("replaced" if current else "written", new, file.rows)


def _same_rows(
    lake: Lake, connection: DuckDBPyConnection, file: Converted, current: Partition
) -> bool:
    """Compared row by row: the bytes depend on row order, and on the library that wrote them."""
    try:
        old = scan_sql(file.table, [current], paths_for(lake, connection))
        new = f"FROM {parquet_sql([file.path])}"
        counts = f"SELECT (SELECT count(*) FROM ({old})) = (SELECT count(*) FROM ({new}))"
        rest = f"SELECT count(*) = 0 FROM (({old}) EXCEPT ALL ({new}))"
        return all(connection.execute(query).fetchall()[0][0] for query in (counts, rest))
    except (MissingFileError, InvalidInputException):  # Replacing mends a damaged file.
        return False
