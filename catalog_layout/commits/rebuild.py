"""Recreating the catalog from declarations and commit records. No data is touched.

Only the differences are applied, so queries keep working throughout, and a rebuild that was
interrupted is finished by the next.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec

from catalog_layout.commits.inventory import CommitLog, CommitSummary, Inventory, orphaned_tables
from catalog_layout.commits.journal import folder_of, open_journal
from catalog_layout.commits.record import Commit
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table, breaking_changes


class RebuildPlan(msgspec.Struct):
    drop: list[Table] = []
    declare: list[Table] = []
    unregister: list[Partition] = []
    register: list[CommitSummary] = []
    """Each with those of its partitions that can be used, which are registered together."""
    notes: list[str] = []

    def steps(self) -> Iterator[tuple[str, str]]:
        yield from (("drop table", str(table)) for table in self.drop)
        yield from (("declare table", str(table)) for table in self.declare)
        yield from (("unregister", str(partition)) for partition in self.unregister)
        yield from (("register", str(p)) for each in self.register for p in each.partitions)


def plan_rebuild(lake: Lake, logs: Sequence[CommitLog]) -> RebuildPlan:
    lake.accepts_lost_catalog = True
    plan = RebuildPlan(drop=orphaned_tables(lake, logs))
    for log in logs:
        found = Inventory(lake, log)
        for name, table in found.declared.items():
            _plan_table(found.cataloged.get(name), table, plan)
        _plan_partitions(found, plan)
    return plan


def apply_rebuild(lake: Lake, plan: RebuildPlan) -> None:
    for table in plan.drop:
        lake.catalog.drop(table)
    lake.catalog.unregister(plan.unregister)
    lake.catalog.declare(plan.declare, redeclare=True)
    for folder, commits in groupby(plan.register, lambda commit: folder_of(commit.key)):
        with open_journal(lake, folder):
            standing = (commit for commit in commits if _still_stands(lake, commit))
            lake.catalog.register([p for commit in standing for p in commit.partitions])
    lake.catalog.mark_restored()


def _still_stands(lake: Lake, planned: CommitSummary) -> bool:
    """A writer may have replaced or removed the commit since the plan was made."""
    commit = Commit.find(lake.storage, planned.key)
    return commit is not None and commit.digest == planned.digest


def _plan_table(cataloged: Table | None, table: Table, plan: RebuildPlan) -> None:
    if cataloged is None:
        plan.declare.append(table)
        return
    if (cataloged.location, cataloged.key_layout) != (table.location, table.key_layout):
        plan.drop.append(cataloged)
    if changes := breaking_changes(cataloged, table):
        plan.notes.append(f"{table}: {'; '.join(changes)}.")
    if changes or list(map(str, cataloged.columns)) != list(map(str, table.columns)):
        plan.declare.append(table)


def _plan_partitions(found: Inventory, plan: RebuildPlan) -> None:
    dropped = set(map(str, plan.drop))
    surplus = {key: p for key, p in found.registered.items() if str(p.table) not in dropped}
    for commit in found.in_force:
        wanted = _usable_partitions(commit, found, plan.notes)
        registered = [
            surplus.pop(p.identity).under(p.table) for p in wanted if p.identity in surplus
        ]
        if registered != wanted:
            plan.register.append(commit._replace(partitions=wanted))
    changes = (change for change in found.entries.values() if any(change.records.values()))
    under_way = {partition.identity for change in changes for partition in change.added}
    if found.damaged:  # It may have named any of the surplus partitions.
        plan.notes += (f"{problem}. What it registered is kept." for problem in found.damaged)
    else:
        # The partition that makes a commit visible is registered last, so it goes first.
        plan.unregister += (p for p in reversed(surplus.values()) if p.identity not in under_way)


def _usable_partitions(
    commit: CommitSummary, found: Inventory, notes: list[str]
) -> list[Partition]:
    """Nothing if the commit lacks a file. Tables no longer declared are skipped."""
    last = commit.partitions[-1]
    declared = [p for p in commit.partitions if str(p.table) in found.declared]
    if missing := [key for p in declared for key in p.file_keys if key not in found.files]:
        notes.append(f"{last} is left out: {missing[0]} is missing.")
        return []
    usable: list[Partition] = []
    for partition in declared:
        table = found.declared[str(partition.table)]
        # The others cannot be found without the last, whatever has become of its columns.
        needed = partition is last and usable
        if not needed and (columns := unreadable_columns(partition.table, table)):
            lacking = ", ".join(map(str, columns))
            notes.append(f"{partition} is left out: it was not written with {lacking}.")
        else:
            usable.append(partition.under(table))
    return usable
