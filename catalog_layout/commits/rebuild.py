"""Recreating the catalog from declarations, manifests and commit markers. No file is touched.

Only the differences are applied, so queries keep working throughout, and a rebuild that was
interrupted is finished by the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from catalog_layout.commits.check import orphaned_tables
from catalog_layout.commits.ledgers import Ledger, Survey, identity, survey
from catalog_layout.commits.markers import History
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table, breaking_changes


@dataclass
class Plan:
    drop: list[Table] = field(default_factory=list)
    declare: list[Table] = field(default_factory=list)
    unregister: list[Partition] = field(default_factory=list)
    # Commits of writers with manifests, each registered as one; and partitions with markers.
    register: list[list[Partition]] = field(default_factory=list)
    settle: list[Partition] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def steps(self) -> Iterator[tuple[str, str]]:
        yield from (("drop table", str(table)) for table in self.drop)
        yield from (("declare table", str(table)) for table in self.declare)
        yield from (("unregister", str(partition)) for partition in self.unregister)
        for commit in (*self.register, self.settle):
            yield from (("register", str(partition)) for partition in commit)


def plan_rebuild(lake: Lake, ledgers: Sequence[Ledger]) -> Plan:
    plan = Plan(drop=orphaned_tables(lake, (t for ledger in ledgers for t in ledger.tables)))
    for ledger in ledgers:
        for table in ledger.tables:
            _plan_table(lake, table, plan)
        _plan_partitions(ledger, survey(lake, ledger), plan)
    return plan


def apply_rebuild(lake: Lake, plan: Plan) -> None:
    for table in plan.drop:
        lake.catalog.drop(table)
    lake.catalog.unregister(plan.unregister)
    lake.catalog.declare(plan.declare, redeclare=True)
    for commit in plan.register:
        lake.catalog.register(commit, replace=True)
    for partition in plan.settle:  # A writer may have replaced it since the plan was made.
        History(lake, partition.table, partition.values).settle()


def _plan_table(lake: Lake, table: Table, plan: Plan) -> None:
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


def _plan_partitions(ledger: Ledger, found: Survey, plan: Plan) -> None:
    declared = {str(table): table for table in ledger.tables}
    dropped = set(map(str, plan.drop))
    surplus = {key: p for key, p in found.registered.items() if key[0] not in dropped}
    for commit in found.commits:
        if reasons := [r for p in commit if (r := _unusable(p, declared.get(str(p.table)), found))]:
            plan.notes.append(f"{commit[-1]} is left out: {reasons[0]}.")
            continue
        wanted = [partition.under(declared[str(partition.table)]) for partition in commit]
        held = [surplus.pop(identity(partition), None) for partition in wanted]
        if all(old and old.under(new.table) == new for old, new in zip(held, wanted, strict=True)):
            continue
        if ledger.committed:
            plan.register.append(wanted)
        else:
            plan.settle += wanted
    # The partition that makes a commit visible is registered last, so it goes first.
    plan.unregister += reversed(surplus.values())


def _unusable(partition: Partition, table: Table | None, found: Survey) -> str | None:
    if table is None:
        return f"{partition.table} is not declared"
    if columns := unreadable_columns(partition.table, table):
        return f"it was not written with {', '.join(map(str, columns))}"
    missing = (key for key in partition.file_keys if key not in found.modified)
    return next((f"{key} is missing" for key in missing), None)
