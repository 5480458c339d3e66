"""Dropping partitions of a table, or all of it. Files that another tool wrote are left alone."""

from collections.abc import Mapping
from typing import NamedTuple

from catalog_layout.commits.inventory import CommitLog, take_inventory
from catalog_layout.commits.markers import History, markers_by_folder, version_of
from catalog_layout.errors import UnknownPartitionError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition, Value, value_texts
from catalog_layout.schema.tables import Table


class DropPlan(NamedTuple):
    table: Table
    partitions: list[Partition]
    is_whole_table: bool


def plan_drop(lake: Lake, table: Table, named: Mapping[str, Value] | None = None) -> DropPlan:
    """The partitions that have these values for some of their keys or, without any, the table."""
    wanted = value_texts(table, named or {})
    found = take_inventory(lake, CommitLog([table]))
    # A write or a drop that was killed may have left a commit that is not registered.
    committed = (p for c in (*found.retired, *found.commits.values()) for p in c.partitions)
    known = {p.identity: p for p in committed} | found.registered
    chosen = [p for _, p in sorted(known.items()) if wanted.items() <= p.named_values.items()]
    if wanted and not chosen:
        pairs = ", ".join(f"{key}={value!r}" for key, value in wanted.items())
        raise UnknownPartitionError(f"{table} has no partition with {pairs}.")
    return DropPlan(table, chosen, not wanted)


def apply_drop(lake: Lake, plan: DropPlan) -> None:
    """Each drop is a commit, so it stays done after a rebuild, and can be killed and repeated."""
    for partition in plan.partitions:
        History(lake, partition.table, partition.values).drop()
    if plan.is_whole_table:
        lake.catalog.drop(plan.table)
        files = list(lake.storage.list(plan.table.location))
        markers = (m.key for folder in markers_by_folder(files).values() for m in folder.values())
        lake.storage.delete([*markers, *(file.key for file in files if version_of(file.key))])
