"""Recreating the catalog from declarations and commit records. No file is touched.

Only the differences are applied, so queries keep working throughout, and a rebuild that was
interrupted is finished by the next.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog_layout.commits.check import orphaned_tables
from catalog_layout.commits.inventory import CommitLog, Inventory, take_inventory
from catalog_layout.commits.markers import registration_lock, successor_key
from catalog_layout.commits.record import Commit
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table, breaking_changes


class Restoration(NamedTuple):
    """The partitions of one commit, which are registered together."""

    key: str
    digest: str
    partitions: list[Partition]


@dataclass
class RebuildPlan:
    drop: list[Table] = field(default_factory=list)
    declare: list[Table] = field(default_factory=list)
    unregister: list[Partition] = field(default_factory=list)
    register: list[Restoration] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def steps(self) -> Iterator[tuple[str, str]]:
        yield from (("drop table", str(table)) for table in self.drop)
        yield from (("declare table", str(table)) for table in self.declare)
        yield from (("unregister", str(partition)) for partition in self.unregister)
        yield from (("register", str(p)) for each in self.register for p in each.partitions)


def plan_rebuild(lake: Lake, logs: Sequence[CommitLog]) -> RebuildPlan:
    lake.accepts_lost_catalog = True
    plan = RebuildPlan(drop=orphaned_tables(lake, (t for log in logs for t in log.tables)))
    for log in logs:
        for table in log.tables:
            _plan_table(lake, table, plan)
        _plan_partitions(log, take_inventory(lake, log), plan)
    return plan


def apply_rebuild(lake: Lake, plan: RebuildPlan) -> None:
    for table in plan.drop:
        lake.catalog.drop(table)
    lake.catalog.unregister(plan.unregister)
    lake.catalog.declare(plan.declare, redeclare=True)
    for restoration in plan.register:
        with registration_lock(lake, restoration.partitions[-1].table):
            if _still_stands(lake, restoration):
                lake.catalog.register(restoration.partitions)
    lake.catalog.mark_restored()


def _still_stands(lake: Lake, planned: Restoration) -> bool:
    """A writer may have replaced or removed the commit since the plan was made."""
    successor = successor_key(planned.key)
    if successor and lake.storage.size(successor) is not None:
        return False
    try:
        commit = Commit.read(lake.storage, planned.key)
    except MissingFileError:
        return False
    return commit.digest == planned.digest and commit.status != "withdrawn"


def _plan_table(lake: Lake, table: Table, plan: RebuildPlan) -> None:
    catalogued = lake.catalog.find_table(table.database, table.name)
    if catalogued is None:
        plan.declare.append(table)
        return
    if (catalogued.location, catalogued.key_layout) != (table.location, table.key_layout):
        plan.drop.append(catalogued)
    if changes := breaking_changes(catalogued, table):
        plan.notes.append(f"{table}: {'; '.join(changes)}.")
    if changes or list(map(str, catalogued.columns)) != list(map(str, table.columns)):
        plan.declare.append(table)


def _plan_partitions(log: CommitLog, found: Inventory, plan: RebuildPlan) -> None:
    declared = {str(table): table for table in log.tables}
    dropped = set(map(str, plan.drop))
    surplus = {key: p for key, p in found.registered.items() if key[0] not in dropped}
    for key, commit in found.commits.items():
        wanted = _usable_partitions(commit, declared, found, plan.notes)
        held = [surplus.pop(partition.identity, None) for partition in wanted]
        if any(
            not old or old.under(new.table) != new for old, new in zip(held, wanted, strict=True)
        ):
            plan.register.append(Restoration(key, commit.digest, wanted))
    if found.damaged:  # It may have named any of the surplus partitions.
        plan.notes += (f"{problem}. What it registered is kept." for problem in found.damaged)
    else:
        # The partition that makes a commit visible is registered last, so it goes first.
        plan.unregister += reversed(surplus.values())


def _usable_partitions(
    commit: Commit, declared: Mapping[str, Table], found: Inventory, notes: list[str]
) -> list[Partition]:
    """Nothing if the commit lacks a file. Tables no longer declared are skipped."""
    last = commit.partitions[-1]
    pairs = [(p, declared[name]) for p in commit.partitions if (name := str(p.table)) in declared]
    if missing := [key for p, _ in pairs for key in p.file_keys if key not in found.files]:
        notes.append(f"{last} is left out: {missing[0]} is missing.")
        return []
    usable: list[Partition] = []
    for partition, table in pairs:
        # The others cannot be found without the last, whatever has become of its columns.
        needed = partition is last and usable
        if not needed and (columns := unreadable_columns(partition.table, table)):
            lacking = ", ".join(map(str, columns))
            notes.append(f"{partition} is left out: it was not written with {lacking}.")
        else:
            usable.append(partition.under(table))
    return usable
