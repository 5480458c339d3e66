"""Refreshing the mirror, and comparing it with the catalog."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from catalog_layout.commits.pins import PINS_FOLDER, Pins, pins_key, read_pins, saving
from catalog_layout.errors import CatalogError
from catalog_layout.iceberg.catalog import IcebergCatalog, explained, folder_of
from catalog_layout.iceberg.format import describe_files, iceberg_fields, partition_key
from catalog_layout.iceberg.snapshots import TableUpdate
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions, Relations, ViewSchema
from catalog_layout.schema.names import DATABASE_SUFFIX
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table


class TableGroup(NamedTuple):
    """Tables that are refreshed together. Each shows the partition values that the last does."""

    tables: Mapping[str, Table]
    """By their names in Iceberg, as `namespace.table`."""
    keys: Sequence[Column]
    """The leading partition keys, by which the Iceberg tables are partitioned."""
    shown: Callable[[], list[Partition]]
    """Finds the partitions of the last table."""

    @property
    def namespace(self) -> str:
        return next(iter(self.tables)).partition(".")[0]

    @property
    def pins_key(self) -> str:
        return pins_key([*self.tables.values()][-1])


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
            shown = partial(lake.catalog.partitions, table)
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

    def refresh(self, *, full: bool = False, erasing: str | None = None) -> list[Refreshed]:
        """Give each table that changed one snapshot. A table that fails stops no other.

        Args:
            full: list every file anew, and not only those of the partitions that changed.
            erasing: a namespace whose tables are to keep no earlier snapshot.
        """
        storage = self.lake.storage
        outcomes = []
        for group in self.groups:
            retention = timedelta() if group.namespace == erasing else self.retention
            outcomes += self._refresh_group(group, retention, full)
        followed = {group.pins_key for group in self.groups}
        for key in sorted({file.key for file in storage.list(PINS_FOLDER)} - followed):
            outcomes += map(self._drop, read_pins(storage, key).tables)
            storage.delete([key])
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

    def _refresh_group(
        self, group: TableGroup, retention: timedelta, full: bool
    ) -> list[Refreshed]:
        """Pins are written before the snapshots that need them, and let go after those expire."""
        storage = self.lake.storage
        pins = read_pins(storage, group.pins_key)
        outcomes = [self._drop(name) for name in pins.tables if name not in group.tables]
        with saving(pins, storage, group.pins_key):
            pins.update(group.shown(), storage)
            pins.tables = list(group.tables)
        oldest_kept = pins.generation
        for name in group.tables:
            try:
                with explained():
                    outcome, oldest = self._refresh_table(name, group, pins, retention, full)
            except CatalogError as error:
                outcome, oldest = Refreshed(name, "failed", problem=str(error)), 0
            outcomes.append(outcome)
            oldest_kept = min(oldest_kept, oldest)
        with saving(pins, storage, group.pins_key):
            pins.release(oldest_kept)
        return outcomes

    def _refresh_table(
        self, name: str, group: TableGroup, pins: Pins, retention: timedelta, full: bool
    ) -> tuple[Refreshed, int]:
        """Also gives the generation of the oldest snapshot that the table keeps."""
        lake, table = self.lake, group.tables[name]
        change = TableUpdate(self.iceberg.load_or_create(name, group.keys), table, group.keys, pins)
        status: Literal["created", "updated", "unchanged"] = "unchanged"
        shown = None if full else change.shown_generation
        if shown is None or shown < pins.generation:
            status = "updated" if change.snapshots else "created"
            changed, replaced = list(pins.by_location.values()), None
            if shown is not None:
                changed = [pin for pin in changed if max(pin.since, pin.until) > shown]
                replaced = {partition_key(group.keys, pin.values) for pin in changed}
            partitions = lake.catalog.get(table, (pin.values for pin in changed if not pin.until))
            change.add_snapshot(describe_files(lake.storage, group.keys, partitions), replaced)
        change.expire(retention)
        change.commit(lake.storage, folder_of(name))
        summary = change.snapshots[-1].summary
        assert summary
        oldest = change.generation_of(change.snapshots[0]) or 0
        return Refreshed(name, status, int(summary["total-records"] or 0)), oldest

    def _drop(self, name: str) -> Refreshed:
        self.iceberg.drop(name)
        return Refreshed(name, "dropped")

    def _compare(self, name: str, table: Table, paths: Counter[str]) -> Iterator[str]:
        iceberg = self.iceberg.load(name)
        if not iceberg or not (snapshot := iceberg.current_snapshot()):
            yield "is not in the mirror"
            return
        if list(map(str, iceberg.schema().fields)) != list(map(str, iceberg_fields(table))):
            yield "has other columns than the catalog"
        entries = (
            e for m in snapshot.manifests(iceberg.io) for e in m.fetch_manifest_entry(iceberg.io)
        )
        listed = Counter(entry.data_file.file_path for entry in entries)
        if lacking := paths - listed:
            yield f"lacks {lacking.total():,} of the catalog's files, such as {min(lacking)}"
        if surplus := listed - paths:
            yield f"names {surplus.total():,} that the catalog does not, such as {min(surplus)}"
