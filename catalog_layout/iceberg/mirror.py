"""Refreshing the mirror, and comparing it with the catalog."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from catalog_layout.commits.pins import MIRROR_FOLDER, PINS_FOLDER, Pins, pins_key, read_pins
from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions
from catalog_layout.schema.tables import Table

try:
    from pyiceberg.catalog import Catalog as IcebergCatalog
except ImportError as missing:
    raise CatalogError("Iceberg needs PyIceberg: pip install 'civiclake[iceberg]'.") from missing

from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.schema import Schema
from pyiceberg.table import Table as IcebergTable

from catalog_layout.iceberg import catalogs
from catalog_layout.iceberg.format import (
    describe_files,
    iceberg_fields,
    partition_fields,
    partition_key,
)
from catalog_layout.iceberg.groups import TableGroup, table_groups, update_pins
from catalog_layout.iceberg.snapshots import FORMAT_VERSION, TableUpdate

_PROPERTIES = {
    "comment": "A read-only mirror of civiclake's catalog. Do not write to it or maintain it.",
    "format-version": str(FORMAT_VERSION),
    "gc.enabled": "false",  # No engine may delete the files: they are the lake's.
    "write.metadata.previous-versions-max": "10",
}


class _ForeignTableError(CatalogError):
    """The Iceberg catalog has a table of that name which is not this lake's."""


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
    with lake.lock("iceberg"):
        with _explained("The Iceberg catalog"):
            catalog, is_private = catalogs.open_catalog(lake.storage, sqlite_file, configurable)
        with catalog:
            yield Mirror(
                lake, table_groups(lake.catalog, additions), catalog, retention, is_private
            )


@dataclass(frozen=True)
class Mirror:
    lake: Lake
    groups: list[TableGroup]
    iceberg_catalog: IcebergCatalog
    retention: timedelta
    is_private: bool
    """Whether the Iceberg catalog is this home's own SQLite file."""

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
        followed = {pins_key(group.last_table) for group in self.groups}
        for key in sorted({file.key for file in storage.list(PINS_FOLDER)} - followed):
            outcomes += map(self._drop, read_pins(storage, key).tables)
            storage.delete([key])
        return outcomes

    def check(self) -> list[Difference]:
        """How the tables' columns and files differ from what the catalog shows now."""
        differences: list[Difference] = []
        for group in self.groups:
            values = [partition.values for partition in group.shown(self.lake.catalog)]
            for name, table in group.tables.items():
                keys = (k for p in self.lake.catalog.get(table, values) for k in p.file_keys)
                paths = Counter(map(self.lake.storage.uri, keys))
                try:
                    with _explained("It"):
                        details = list(self._compare(name, table, paths))
                except CatalogError as error:
                    details = [str(error)]
                differences += (Difference(name, detail) for detail in details)
        return differences

    def _refresh_group(
        self, group: TableGroup, retention: timedelta, full: bool
    ) -> list[Refreshed]:
        """Pins are written before the snapshots that need them, and let go after those expire."""
        storage, key = self.lake.storage, pins_key(group.last_table)
        pins = read_pins(storage, key)
        outcomes = [self._drop(name) for name in pins.tables if name not in group.tables]
        has_changed = update_pins(pins, group.shown(self.lake.catalog), storage)
        if has_changed or pins.tables != list(group.tables):
            pins.tables = list(group.tables)
            storage.write(key, msgspec.json.encode(pins))
        oldest_kept = pins.generation
        for name in group.tables:
            try:
                with _explained("The Iceberg catalog"):
                    outcome, oldest = self._refresh_table(name, group, pins, retention, full)
            except CatalogError as error:
                outcome, oldest = Refreshed(name, "failed", problem=str(error)), 0
            outcomes.append(outcome)
            oldest_kept = min(oldest_kept, oldest)
        # No snapshot that is kept shows these partitions.
        if spent := [at for at, pin in pins.by_location.items() if 0 < pin.until <= oldest_kept]:
            for location in spent:
                del pins.by_location[location]
            storage.write(key, msgspec.json.encode(pins))
        return outcomes

    def _refresh_table(
        self, name: str, group: TableGroup, pins: Pins, retention: timedelta, full: bool
    ) -> tuple[Refreshed, int]:
        """Also gives the generation of the oldest snapshot that the table keeps."""
        lake, table = self.lake, group.tables[name]
        change = TableUpdate(self._open(name, group), table, group.keys, pins)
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
        change.commit(lake.storage, _folder(name))
        summary = change.snapshots[-1].summary
        assert summary
        oldest = change.generation_of(change.snapshots[0]) or 0
        return Refreshed(name, status, int(summary["total-records"] or 0)), oldest

    def _open(self, name: str, group: TableGroup) -> IcebergTable:
        """The table, made anew if it is missing, damaged or partitioned otherwise."""
        iceberg = self._load(name)
        if iceberg and (
            not iceberg.snapshots() or iceberg.spec().fields == partition_fields(group.keys)
        ):
            return iceberg
        self._drop(name)
        self.iceberg_catalog.create_namespace_if_not_exists(name.partition(".")[0])
        # A catalog would number the columns itself, so they come with the first snapshot.
        location = self.lake.storage.uri(_folder(name))
        return self.iceberg_catalog.create_table(name, Schema(), location, properties=_PROPERTIES)

    def _load(self, name: str) -> IcebergTable | None:
        """None if there is no such table, or only one of ours that cannot be used any more."""
        try:
            iceberg = self.iceberg_catalog.load_table(name)
            if snapshot := iceberg.current_snapshot():
                iceberg.io.new_input(snapshot.manifest_list).open().close()
        except (NoSuchTableError, MissingFileError):
            return None
        except catalogs.OutsideLakeError as error:
            if self.is_private and f"/{_folder(name)}/" in error.location:  # The home has moved.
                return None
            raise _ForeignTableError(
                f"The Iceberg catalog already has a table {name}, and {error}. It was left alone: "
                "drop it there, or use another catalog."
            ) from error
        return iceberg

    def _drop(self, name: str) -> Refreshed:
        storage = self.lake.storage
        with _explained("The Iceberg catalog"), suppress(NoSuchTableError, _ForeignTableError):
            self._load(name)
            self.iceberg_catalog.drop_table(name)
        storage.delete([file.key for file in storage.list(_folder(name))])
        return Refreshed(name, "dropped")

    def _compare(self, name: str, table: Table, paths: Counter[str]) -> Iterator[str]:
        iceberg = self._load(name)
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


def _folder(name: str) -> str:
    return f"{MIRROR_FOLDER}/{name.replace('.', '/')}"


@contextmanager
def _explained(subject: str) -> Iterator[None]:
    """PyIceberg's errors have no common class, and it lets its catalog client's through."""
    try:
        yield
    except CatalogError:
        raise
    except Exception as error:
        raise CatalogError(f"{subject} cannot be used: {type(error).__name__}: {error}") from error
