"""Comparing the catalog with the declarations and the files. Nothing is changed."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from catalog_layout.commits.footers import schema_problems
from catalog_layout.commits.inventory import CommitLog, Inventory, take_inventory
from catalog_layout.commits.markers import version_of
from catalog_layout.errors import counted
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.names import NAMED_TABLES_FOLDER
from catalog_layout.schema.tables import Table, breaking_changes
from catalog_layout.storage.interface import is_hidden

# An uncommitted version younger than this is taken for a write that is still under way.
WRITE_UNDER_WAY_SECONDS = 60 * 60
# Raw buckets hold whatever arrived, so only a table that is declared there is looked at.
_CATALOGUED_BUCKETS = ("input-clean", "result-clean", NAMED_TABLES_FOLDER)


class Mismatch(StrEnum):
    FILES_WITHOUT_PARTITION = "files without a partition"
    PARTITION_WITHOUT_FILES = "partition without files"
    SCHEMA_DRIFT = "schema drift"
    ORPHANED_TABLE = "orphaned table"
    DAMAGED_RECORD = "damaged commit record"


class Problem(NamedTuple):
    kind: Mismatch
    table: str
    detail: str


def check(lake: Lake, logs: Sequence[CommitLog]) -> list[Problem]:
    """Check a whole lake, given all of its commit logs."""
    declared = [table for log in logs for table in log.tables]
    orphans = orphaned_tables(lake, declared)
    problems: list[Problem] = []
    # A commit may name files of a table that has since gone, such as a model that was removed.
    folders = {table.location for table in (*declared, *orphans)}
    for log in logs:
        found = take_inventory(lake, log)
        problems += _problems(lake, log, found)
        folders.update(map(_table_folder, found.named_files))
    return [
        *problems,
        *(
            Problem(Mismatch.ORPHANED_TABLE, str(t), "catalogued, but not declared")
            for t in orphans
        ),
        *_undeclared_folders(lake, folders),
    ]


def check_table(lake: Lake, table: Table) -> list[Problem]:
    log = CommitLog([table])
    return _problems(lake, log, take_inventory(lake, log))


def _problems(lake: Lake, log: CommitLog, found: Inventory) -> list[Problem]:
    return [
        *(Problem(Mismatch.DAMAGED_RECORD, "", problem) for problem in found.damaged),
        *(problem for table in log.tables for problem in _declaration_drift(lake, table)),
        *_registered_files(lake, found),
        *_unregistered_files(log, found),
    ]


def orphaned_tables(lake: Lake, declared: Iterable[Table]) -> list[Table]:
    known = set(map(str, declared))
    return [table for table in lake.catalog.tables() if str(table) not in known]


def _declaration_drift(lake: Lake, table: Table) -> Iterator[Problem]:
    catalogued = lake.catalog.find_table(table.database, table.name)
    if catalogued and (changes := breaking_changes(catalogued, table)):
        yield Problem(Mismatch.SCHEMA_DRIFT, str(table), f"as now declared, {'; '.join(changes)}")


def _registered_files(lake: Lake, found: Inventory) -> Iterator[Problem]:
    committed = {p.identity: p for commit in found.commits.values() for p in commit.partitions}
    for (table, values), partition in found.registered.items():
        if missing := [key for key in partition.file_keys if key not in found.files]:
            others = f", with {len(missing) - 1} more" if missing[1:] else ""
            detail = f"{lake.storage.uri(missing[0])} is missing{others}"
            yield Problem(Mismatch.PARTITION_WITHOUT_FILES, table, detail)
            continue
        size = str(sum(found.files[key].size for key in partition.file_keys))
        if partition.adopted and partition.parameters.get("bytes", size) != size:
            detail = f"{partition.location} has been overwritten since it was registered"
            yield Problem(Mismatch.FILES_WITHOUT_PARTITION, table, detail)
        # A file may still have a column that a rebuild has since dropped from its table.
        commit = committed.get((table, values), partition)
        written_for = (
            partition.table if unreadable_columns(commit.table, partition.table) else commit.table
        )
        for detail in schema_problems(
            lake.storage, partition.under(written_for), missing_as_null=True
        ):
            yield Problem(Mismatch.SCHEMA_DRIFT, table, detail)


def _unregistered_files(log: CommitLog, found: Inventory) -> Iterator[Problem]:
    known = {key for partition in found.registered.values() for key in partition.file_keys}
    known.update(key for commit in found.retired for key in commit.file_keys)
    committed = {key for commit in found.commits.values() for key in commit.file_keys}
    settled_before = time.time() - WRITE_UNDER_WAY_SECONDS
    strays = [
        key
        for key, file in found.files.items()
        if key not in known
        and (key in committed or not version_of(key) or file.modified < settled_before)
    ]
    for table in log.tables:
        paths = (key.removeprefix(table.location) for key in strays)
        own = (table.location + path for path in paths if path[0] == "/" and not is_hidden(path))
        for folder, count in sorted(Counter(key.rpartition("/")[0] for key in own).items()):
            detail = f"{folder} holds {counted(count, 'unregistered file')}"
            yield Problem(Mismatch.FILES_WITHOUT_PARTITION, str(table), detail)


def _undeclared_folders(lake: Lake, locations: set[str]) -> Iterator[Problem]:
    folders = {
        _table_folder(file.key)
        for tributary in {location.partition("/")[0] for location in locations}
        for bucket in _CATALOGUED_BUCKETS
        for file in lake.storage.list(f"{tributary}/{bucket}")
        if not is_hidden(file.key)
    }
    for folder in sorted(folders - locations):
        yield Problem(Mismatch.FILES_WITHOUT_PARTITION, "", f"no table is declared for {folder}")


def _table_folder(key: str) -> str:
    return "/".join(key.split("/")[:3])
