"""Comparing the catalog with the declarations and the files. Nothing is changed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from catalog_layout.commits.footers import schema_problems
from catalog_layout.commits.inventory import CommitLog, Inventory, orphaned_tables
from catalog_layout.commits.journal import folder_of, folder_of_entry, is_abandoned
from catalog_layout.commits.removals import unfinished_removals
from catalog_layout.errors import counted
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.names import CATALOGED_BUCKETS
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table, breaking_changes
from catalog_layout.storage.interface import is_hidden


class Mismatch(StrEnum):
    FILES_WITHOUT_PARTITION = "files without a partition"
    PARTITION_WITHOUT_FILES = "partition without files"
    SCHEMA_DRIFT = "schema drift"
    ORPHANED_TABLE = "orphaned table"
    DAMAGED_RECORD = "damaged commit record"
    UNFINISHED = "unfinished change"


class Problem(NamedTuple):
    kind: Mismatch
    table: str
    detail: str


def check(lake: Lake, logs: Sequence[CommitLog]) -> list[Problem]:
    """Check a whole lake, given all of its commit logs."""
    return _confirmed(lambda: _problems_of_lake(lake, logs))


def check_table(lake: Lake, table: Table) -> list[Problem]:
    return _confirmed(lambda: list(_problems(lake, Inventory(lake, CommitLog([table])))))


def _confirmed(find: Callable[[], list[Problem]]) -> list[Problem]:
    """A write beside the check can look like a problem, but not like the same one twice."""
    first = set(find())
    return [problem for problem in find() if problem in first] if first else []


def _problems_of_lake(lake: Lake, logs: Sequence[CommitLog]) -> list[Problem]:
    orphans = orphaned_tables(lake, logs)
    problems: list[Problem] = []
    known_folders = {table.location for table in orphans}
    for log in logs:
        found = Inventory(lake, log)
        problems += _problems(lake, found)
        known_folders.update(table.location for table in log.tables)
        # A commit may name a table that has since gone, such as a model that was removed.
        named = (*found.other_versions, *found.committed.values())
        known_folders.update(folder_of(partition.location) for partition in named)
    for name in map(str, orphans):
        problems.append(Problem(Mismatch.ORPHANED_TABLE, name, "cataloged, but not declared"))
    for command in unfinished_removals(lake):
        detail = f"a removal has not ended. To finish it: civiclake {command} --apply"
        problems.append(Problem(Mismatch.UNFINISHED, "", detail))
    return [*problems, *_undeclared_folders(lake, known_folders)]


def _problems(lake: Lake, found: Inventory) -> Iterator[Problem]:
    for key, change in found.entries.items():
        if is_abandoned(lake, key):
            table = str([*change.removed, *change.added][-1].table)
            detail = (
                f"a write or drop in {folder_of_entry(key)} was interrupted. Run it again, or "
                "`civiclake catalog rebuild --apply`"
            )
            yield Problem(Mismatch.UNFINISHED, table, detail)
    for detail in found.damaged:
        yield Problem(Mismatch.DAMAGED_RECORD, "", detail)
    for name, cataloged in found.cataloged.items():
        if changes := breaking_changes(cataloged, found.declared[name]):
            yield Problem(Mismatch.SCHEMA_DRIFT, name, f"as now declared, {'; '.join(changes)}")
    yield from _registered_files(lake, found)
    yield from _unregistered_files(found)


def _registered_files(lake: Lake, found: Inventory) -> Iterator[Problem]:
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
        written_for = found.committed.get((table, values), partition).table
        if not unreadable_columns(written_for, partition.table):
            partition = partition.under(written_for)
        for detail in schema_problems(lake.storage, partition, missing_as_null=True):
            yield Problem(Mismatch.SCHEMA_DRIFT, table, detail)


def _unregistered_files(found: Inventory) -> Iterator[Problem]:
    # A journal entry also names what is in force, which counts only if it is registered.
    known = _file_keys(found.other_versions) - _file_keys(found.committed.values())
    strays = found.files.keys() - known - _file_keys(found.registered.values())
    for name, table in found.declared.items():
        own = (key for key in strays if folder_of(key) == table.location)
        visible = (key for key in own if not is_hidden(key.removeprefix(table.location)))
        for folder, count in sorted(Counter(key.rpartition("/")[0] for key in visible).items()):
            detail = f"{folder} holds {counted(count, 'unregistered file')}"
            yield Problem(Mismatch.FILES_WITHOUT_PARTITION, name, detail)


def _undeclared_folders(lake: Lake, locations: set[str]) -> Iterator[Problem]:
    folders = {
        folder_of(file.key)
        for tributary in {location.partition("/")[0] for location in locations}
        for bucket in CATALOGED_BUCKETS
        for file in lake.storage.list(f"{tributary}/{bucket}")
        if not is_hidden(file.key)
    }
    for folder in sorted(folders - locations):
        yield Problem(Mismatch.FILES_WITHOUT_PARTITION, "", f"no table is declared for {folder}")


def _file_keys(partitions: Iterable[Partition]) -> set[str]:
    return {key for partition in partitions for key in partition.file_keys}
