"""Registering Parquet files that another tool wrote in place. They are never changed or moved."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

import duckdb

from catalog_layout.commits.conversion import key_value
from catalog_layout.commits.footers import schema_problems
from catalog_layout.commits.journal import open_journal
from catalog_layout.commits.record import Commit, Written
from catalog_layout.commits.versions import conflict, record_key, records_of, version_of
from catalog_layout.engine import cause, connect
from catalog_layout.errors import (
    CatalogError,
    DeclarationError,
    PartitionConflictError,
    SchemaMismatchError,
)
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for
from catalog_layout.schema.partitions import (
    Partition,
    Value,
    Values,
    describe,
    partition_location,
    partition_values,
)
from catalog_layout.schema.tables import Table, breaking_changes
from catalog_layout.storage.interface import Storage, StoredFile, data_files, is_hidden
from catalog_layout.storage.versioned import json_digest

# A tool says that it has finished a partition with any file in `_finished/<its folder>`.
FINISHED_FOLDER = "_finished"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

_Folders = dict[Values | None, list[str]]
"""By their partition's values. Those whose names do not fit the table are under None."""


def adopt(lake: Lake, table: Table, folder: str, **options: bool) -> Written:
    """Register the files in a `key=value` folder of the table, once they are seen to fit it."""
    [outcome] = _adopt_folders(lake, table, [folder], {}, **options)
    if isinstance(outcome, CatalogError):
        raise outcome
    return outcome


def adopt_all(
    lake: Lake, table: Table, partition: Mapping[str, Value] | None = None, **options: bool
) -> list[Written | CatalogError]:
    """Adopt the folders of a table, or those of one partition."""
    present = _foreign_folders(lake.storage, table)
    folders = sorted(folder for each in present.values() for folder in each)
    if partition:
        wanted = partition_values(table, partition)
        folders = present.get(wanted) or [partition_location(table, wanted)]
    return _adopt_folders(lake, table, folders, present, **options)


def values_of(table: Table, folder: str) -> Values:
    """Read a folder's name. Tools differ in what they escape, but all use percent signs."""
    pairs = [part.partition("=") for part in folder.removeprefix(table.location).split("/")[1:]]
    if tuple(key.lower() for key, _, _ in pairs) != table.key_names:
        expected = "".join(f"/{key}=..." for key in table.key_names)
        raise SchemaMismatchError(f"{folder} is not laid out as {table.location}{expected}.")
    if any(value == _HIVE_NULL for _, _, value in pairs):
        raise SchemaMismatchError(f"{folder} holds rows whose partition value is NULL.")
    return partition_values(table, {key.lower(): unquote(value) for key, _, value in pairs})


def announcements(lake: Lake, table: Table) -> list[StoredFile]:
    """The table's files in `_finished/`, but for those refused under today's declaration."""
    flags = sorted(lake.storage.list(f"{FINISHED_FOLDER}/{table.location}"))
    refused = _refused_name(lake, table) if flags else ""
    return [flag for flag in flags if not flag.key.endswith(refused)]


def adopt_finished(lake: Lake, table: Table) -> list[Written | CatalogError]:
    """Adopt each announced partition. One that is refused waits for the declaration to change."""
    if not (flags := announcements(lake, table)):
        return []
    keys = (flag.key.removeprefix(f"{FINISHED_FOLDER}/") for flag in flags)
    folders = sorted({key.rpartition("/")[0] for key in keys})
    outcomes = _adopt_folders(lake, table, folders, _foreign_folders(lake.storage, table))
    for folder, outcome in zip(folders, outcomes, strict=True):
        if isinstance(outcome, CatalogError) and any(lake.storage.list(folder)):
            lake.storage.write(f"{FINISHED_FOLDER}/{folder}/{_refused_name(lake, table)}", b"")
    lake.storage.delete(flag.key for flag in flags)
    return outcomes


def _refused_name(lake: Lake, table: Table) -> str:
    cataloged = lake.catalog.find_table(table.database, table.name) or table
    return f"_REFUSED-{json_digest([table, breaking_changes(cataloged, table)])[:12]}"


def _adopt_folders(
    lake: Lake, table: Table, folders: Sequence[str], present: _Folders, **options: bool
) -> list[Written | CatalogError]:
    """Register in one change those that are sound. A refusal is returned, and stops no other."""
    try:
        lake.catalog.declare([table] if folders else [])
    except DeclarationError as refusal:
        return [refusal] * len(folders)
    outcomes: list[Written | CatalogError] = []
    with (
        open_journal(lake, table.location) as journal,
        lake.scratch() as scratch,
        connect(scratch, lake.memory_limit) as connection,
    ):
        count_rows = partial(_checked_rows, lake, connection, paths_for(lake, connection))
        for folder in folders:
            try:
                found = _partition_in(lake.storage, table, folder, present)
                outcomes.append(_outcome(lake, found, count_rows, **options))
            except (SchemaMismatchError, PartitionConflictError) as refusal:
                outcomes.append(refusal)
        sound = (each for each in outcomes if isinstance(each, Written))
        journal.commit(records_of(lake.storage, sound))
    return outcomes


def _partition_in(storage: Storage, table: Table, folder: str, present: _Folders) -> Partition:
    values = values_of(table, folder)
    if others := [other for other in present.get(values, ()) if other != folder]:
        raise PartitionConflictError(
            f"{folder} and {others[0]} both stand for {describe(table, values)}, and a "
            "partition has one folder. Move their files into one of them."
        )
    if not (files := data_files(folder, storage.list(folder))):
        raise SchemaMismatchError(f"{storage.uri(folder)} holds no files to register.")
    contents = contents_of(storage, [f"{folder}/{name}" for name in files])
    return Partition(table, values, folder, files, contents, adopted=True)


def _outcome(
    lake: Lake,
    found: Partition,
    count_rows: Callable[[Partition, bool], int],
    *,
    replace: bool = False,
    missing_as_null: bool = False,
) -> Written:
    """What registering the files will do. Raises if they may not be registered."""
    current = next(iter(lake.catalog.get(found.table, [found.values])), None)
    commit = Commit.find(lake.storage, record_key(found.table, found.values)) if current else None
    # Only `replace` brings back files that a later commit replaced.
    known = [*commit.partitions, *(() if replace else commit.superseded)] if commit else []
    was_adopted = found in (partition.under(found.table) for partition in known)
    rows = count_rows(found, missing_as_null or was_adopted)
    if was_adopted:
        return Written("unchanged", found, rows)
    if current and current != found and not replace:
        if current.file_keys != found.file_keys:
            raise conflict(current)
        raise PartitionConflictError(
            f"The files of {found} have been overwritten since they were registered, and "
            "queries read the new rows. To accept them, use `catalog register --replace`."
        )
    return Written("replaced" if current else "written", found, rows)


def _foreign_folders(storage: Storage, table: Table) -> _Folders:
    """The folders that hold files which `write` did not put there."""
    paths = (file.key.removeprefix(f"{table.location}/") for file in storage.list(table.location))
    keys = (f"{table.location}/{path}" for path in paths if not is_hidden(path))
    found: _Folders = {}
    for folder in sorted({key.rpartition("/")[0] for key in keys if not version_of(key)}):
        values = None
        with suppress(SchemaMismatchError):
            values = values_of(table, folder)
        found.setdefault(values, []).append(folder)
    return found


def contents_of(storage: Storage, keys: Iterable[str]) -> dict[str, str]:
    """A digest and a size, which show if the files are later overwritten."""
    digest, size = hashlib.sha256(), 0
    for key in keys:
        with storage.open(key) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
                size += len(block)
    return {"sha256": digest.hexdigest(), "bytes": str(size)}


def _checked_rows(
    lake: Lake,
    connection: duckdb.DuckDBPyConnection,
    paths_sql: PathsSql,
    partition: Partition,
    missing_as_null: bool,
) -> int:
    if problems := schema_problems(lake.storage, partition, missing_as_null=missing_as_null):
        raise SchemaMismatchError(f"Files do not fit {partition.table}: {'. '.join(problems)}.")
    rows = 0
    for key in partition.file_keys:
        query = f"FROM read_parquet({paths_sql([key])}, hive_partitioning := false)"
        try:
            rows += _count_rows(connection.sql(query), partition)
        except duckdb.Error as error:
            raise SchemaMismatchError(f"{lake.storage.uri(key)}: {cause(error)}") from error
    return rows


def _count_rows(file: duckdb.DuckDBPyRelation, partition: Partition) -> int:
    """Any partition column that the file has must agree with its folder."""
    present = {name.lower() for name in file.columns}
    pairs = zip(partition.table.partition_keys, partition.values, strict=True)
    checks = [f"count({key_value(k, v, given=True)})" for k, v in pairs if k.name in present]
    return int(file.aggregate(", ".join(["count(*)", *checks])).fetchall()[0][0])
