"""Refreshing the mirror, and comparing it with the catalog."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from catalog_layout.commits.journal import settled_partitions
from catalog_layout.commits.keeping import PINS_KEY, Pins, read_pins
from catalog_layout.errors import CatalogError
from catalog_layout.iceberg.catalog import IcebergCatalog, explained, folder_of
from catalog_layout.iceberg.format import describe_files, iceberg_fields
from catalog_layout.iceberg.snapshots import Slots, TableUpdate, slots_of
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions, Relations, ViewSchema
from catalog_layout.schema.names import DATABASE_SUFFIX
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table

if TYPE_CHECKING:
    from pyiceberg.manifest import DataFile

# How long after its snapshots would have expired a mirror that nobody refreshes is given up.
ABANDONED_AFTER = timedelta(days=7)
# A snapshot shows the catalog as it was at most this long before the snapshot's own time.
LONGEST_REFRESH = timedelta(hours=6)


class TableGroup(NamedTuple):
    """Tables that are refreshed together. Each shows the partition values that the last does."""

    tables: Mapping[str, Table]
    """By their names in Iceberg, as `namespace.table`."""
    keys: Sequence[Column]
    """The leading partition keys, by which the Iceberg tables are partitioned."""
    shown: Callable[[], list[Partition]]
    """Finds the partitions of the last table."""


class Refreshed(NamedTuple):
    table: str
    status: Literal["created", "updated", "unchanged", "dropped", "failed"]
    rows: int | None = None
    problem: str = ""


class Difference(NamedTuple):
    table: str
    detail: str


@contextmanager
def open_mirror(
    lake: Lake,
    additions: Additions,
    sqlite_file: Path,
    retention: timedelta,
    *,
    configurable: bool = True,
) -> Iterator["Mirror"]:
    """A snapshot is kept for `retention` after it was replaced."""
    # Only refreshes take this lock, so no load waits for one.
    with (
        lake.lock("iceberg"),
        closing(IcebergCatalog(lake.storage, sqlite_file, configurable)) as catalog,
    ):
        yield Mirror(lake, list(_groups(lake, additions)), catalog, retention)


def _groups(lake: Lake, additions: Additions) -> Iterator[TableGroup]:
    """A group for each schema of views, and one for each table that none of those shows."""
    relations = Relations(lake, additions)
    schemas = relations.schemas.values()
    yield from (_group_of_views(lake, schema) for schema in schemas)
    in_views = {table.location for schema in schemas for table in schema.tables.values()}
    for table in relations.tables.values():
        if table.location not in in_views:
            namespace = table.database.removesuffix(DATABASE_SUFFIX)
            name = table.folder if namespace in relations.schemas else table.name
            shown = partial(settled_partitions, lake, table)
            yield TableGroup({f"{namespace}.{name}": table}, table.partition_keys, shown)


def _group_of_views(lake: Lake, schema: ViewSchema) -> TableGroup:
    *_, last = schema.tables.values()
    return TableGroup(
        {f"{schema.name}.{name}": table for name, table in schema.tables.items()},
        last.partition_keys[:1],
        lambda: lake.catalog.get(last, schema.choose(lake.catalog, {})),
    )


class Mirror(msgspec.Struct, frozen=True):
    lake: Lake
    groups: list[TableGroup]
    iceberg: IcebergCatalog
    retention: timedelta

    def refresh(self, *, full: bool = False, after_removal: bool = False) -> list[Refreshed]:
        """Give each table that changed one snapshot. A table that fails stops no other.

        Args:
            full: list every file anew, and not only those of the partitions that changed.
            after_removal: look through all earlier snapshots for files that have been deleted.
        """
        storage, began = self.lake.storage, datetime.now(UTC)
        earlier, since = read_pins(storage).since, {}
        patience = self.retention + ABANDONED_AFTER
        outcomes = []
        for group in self.groups:
            slots = slots_of(group.shown())
            for name, table in group.tables.items():
                try:
                    with explained():
                        outcome, oldest = self._refresh(name, group, slots, full, after_removal)
                    since[table.location] = oldest or began
                except CatalogError as error:
                    outcome = Refreshed(name, "failed", problem=str(error))
                    # A table that keeps failing is given up like an abandoned mirror.
                    since[table.location] = max(
                        earlier.get(table.location, began), began - patience
                    )
                outcomes.append(outcome)
        for name in sorted(self.iceberg.names() - {outcome.table for outcome in outcomes}):
            self.iceberg.drop(name)
            outcomes.append(Refreshed(name, "dropped"))
        pins = Pins(since, until=began + patience)
        storage.write(PINS_KEY, msgspec.json.encode(pins))
        return outcomes

    def check(self) -> list[Difference]:
        """How the tables' columns and files differ from what the catalog shows now."""
        differences: list[Difference] = []
        for group in self.groups:
            values = [partition.values for partition in group.shown()]
            for name, table in group.tables.items():
                keys = (k for p in self.lake.catalog.get(table, values) for k in p.file_keys)
                paths = Counter(map(self.lake.storage.uri, keys))
                try:
                    with explained("It"):
                        details = list(self._compare(name, table, paths))
                except CatalogError as error:
                    details = [str(error)]
                differences += (Difference(name, detail) for detail in details)
        return differences

    def _refresh(
        self, name: str, group: TableGroup, slots: Slots, full: bool, after_removal: bool
    ) -> tuple[Refreshed, datetime | None]:
        """Also gives the earliest time that the table shows, if it keeps earlier snapshots."""
        lake, table = self.lake, group.tables[name]

        def describe(slot: Sequence[Partition]) -> list["DataFile"]:
            is_own = slot[0].table.location == table.location
            found = slot if is_own else lake.catalog.get(table, (each.values for each in slot))
            return describe_files(lake.storage, group.keys, found)

        iceberg = self.iceberg.load_or_create(name, group.keys)
        fields = iceberg_fields(table, for_glue=self.iceberg.is_glue)
        change = TableUpdate(lake.storage, iceberg, fields, group.keys)
        status: Literal["created", "updated", "unchanged"] = "unchanged"
        if full or not change.shows(slots):
            status = "updated" if change.snapshots else "created"
            change.add_snapshot(slots, describe, full=full)
        change.expire(self.retention, verify_all=after_removal)
        change.commit(folder_of(name))
        *earlier, current = change.snapshots
        assert current.summary
        outcome = Refreshed(name, status, int(current.summary["total-records"] or 0))
        if not earlier:
            return outcome, None
        made_at = datetime.fromtimestamp(earlier[0].timestamp_ms / 1000, UTC)
        return outcome, made_at - LONGEST_REFRESH

    def _compare(self, name: str, table: Table, paths: Counter[str]) -> Iterator[str]:
        iceberg = self.iceberg.load(name)
        if not iceberg or not (snapshot := iceberg.current_snapshot()):
            yield "is not in the mirror"
            return
        fields = iceberg_fields(table, for_glue=self.iceberg.is_glue)
        if list(map(str, iceberg.schema().fields)) != list(map(str, fields)):
            yield "has other columns than the catalog"
        entries = (
            e for m in snapshot.manifests(iceberg.io) for e in m.fetch_manifest_entry(iceberg.io)
        )
        listed = Counter(entry.data_file.file_path for entry in entries)
        if lacking := paths - listed:
            yield f"lacks {lacking.total():,} of the catalog's files, such as {min(lacking)}"
        if surplus := listed - paths:
            yield f"names {surplus.total():,} that the catalog does not, such as {min(surplus)}"
