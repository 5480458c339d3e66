"""Commit markers: numbered commit records, beside the files of a partition that can be replaced.

    sample_id=S1/_commit-000001.json    sample_id=S1/v000001-5f2c9a1e/part-0.parquet
    sample_id=S1/_commit-000002.json    sample_id=S1/v000002-08b7d3c4/part-0.parquet

A marker is created only if absent, so each number has one winner on any storage. The highest one
is the truth, and the catalog follows it. A commit of several partitions is marked beside its last
one, and a commit of none drops the partition.
"""

import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from catalog_layout.commits.pins import pinned_locations
from catalog_layout.commits.record import Commit
from catalog_layout.errors import CatalogError, MissingFileError, PartitionConflictError, counted
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition, Values, partition_location
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import StoredFile, data_files

# A query that resolved a version before it was replaced has this long to finish.
KEEP_REPLACED_SECONDS = 24 * 60 * 60

_MARKER = re.compile(r"(.*)/_commit-([0-9]+)\.json")
_VERSION_FILE = re.compile(r".*/_?v([0-9]{6,})-[0-9a-f]{8}/[^/]+")


class Written(NamedTuple):
    status: Literal["written", "replaced", "unchanged"]
    partition: Partition
    rows: int

    def __str__(self) -> str:
        return f"{self.status}: {self.partition}, {counted(self.rows, 'row')}"


class History:
    """One partition's commits, as they stood when they were last listed.

    With `redeclare`, the latest commit also decides the table's columns in the catalog.
    """

    def __init__(
        self, lake: Lake, table: Table, values: Values, *, redeclare: bool = False
    ) -> None:
        self._lake = lake
        self._table = table
        self._values = values
        self._redeclare = redeclare
        self._folder = partition_location(table, values)
        self._read: dict[StoredFile, Commit] = {}
        self._list()

    def commits(self) -> list[Commit]:
        """Every commit that still has a marker, oldest first."""
        return [commit for _, commit in self.marked()]

    def marked(self) -> list[tuple[StoredFile, Commit]]:
        storage = self._lake.storage
        for marker in self._markers.values() - self._read.keys():
            try:
                self._read[marker] = Commit.read(storage, marker.key)
            except MissingFileError:  # Another writer has swept it since the listing.
                continue
            except ValueError as error:
                raise CatalogError(
                    f"The commit marker {storage.uri(marker.key)} is damaged: {error}. Delete it, "
                    "and write the partition again."
                ) from error
        return [(each, self._read[each]) for each in self._markers.values() if each in self._read]

    def register_latest(self) -> Partition | None:
        """Make the catalog name the latest commit, which a killed writer may not have done."""
        with registration_lock(self._lake, self._table):
            self._list()
            # Machines that share no lock may register out of order, so each looks again after.
            while True:
                number = self._number
                current = self._update_catalog()
                self._list()
                if self._number == number:
                    return current

    def next_location(self, folder: str) -> str:
        """A folder of this writer's own for the next version, in this or another partition's."""
        # Athena reads a location's subfolders too, and adopted files make this folder a location.
        hidden = "_" if data_files(self._folder, self._files) else ""
        return f"{folder}/{hidden}v{self._number + 1:06}-{os.urandom(4).hex()}"

    def commit(self, *partitions: Partition, payload: Mapping[str, Any] | None = None) -> bool:
        """Leave the next marker, and register it. False if another writer was first."""
        for partition in partitions:
            partition.require_within_limits()
        storage, key = self._lake.storage, _marker_key(self._folder, self._number + 1)
        marker = Commit.of(partitions, payload).encode()
        # A request whose answer was lost is sent again, and then finds its own marker.
        if has_won := storage.create(key, marker) or storage.read(key) == marker:
            self.register_latest()
        return has_won

    def drop(self) -> None:
        """Commit that there is no such partition, and delete all its versions.

        The commit before is not registered first: it may no longer fit its table.
        """
        self.marked()  # A damaged marker is refused before anything changes.
        while not self.commit():
            self._list()
        self.sweep()

    def sweep(self) -> None:
        """Delete the versions of writers who lost a race, and those dropped or long replaced."""
        storage, marked = self._lake.storage, self.marked()
        if not marked or marked[-1][0] != self._markers[self._number]:
            return  # Another writer is sweeping.
        expired = self._expired(marked)
        kept = {key for marker, c in marked if marker.key not in expired for key in c.file_keys}
        folders = {partition_location(p.table, p.values) for _, c in marked for p in c.partitions}
        elsewhere = (file for folder in folders - {self._folder} for file in storage.list(folder))
        keys = [file.key for file in (*self._files, *elsewhere) if file.key not in kept]
        # A higher version may be that of a writer who has yet to commit.
        storage.delete([*(key for key in keys if 0 < version_of(key) <= self._number), *expired])

    def _expired(self, marked: list[tuple[StoredFile, Commit]]) -> list[str]:
        """The markers from before the last drop, and those whose files nobody still reads."""
        drops = [position for position, (_, commit) in enumerate(marked) if not commit.partitions]
        last_drop = max(drops, default=0)
        return [marker.key for marker, _ in marked[:last_drop]] + [
            marker.key
            for (marker, commit), (successor, _) in pairwise(marked[last_drop:])
            if successor.modified < time.time() - KEEP_REPLACED_SECONDS
            and not any(map(self._must_stay, commit.partitions))
        ]

    def _must_stay(self, replaced: Partition) -> bool:
        pinned = pinned_locations(self._lake.storage, replaced.table)
        return replaced.adopted or replaced.location in pinned

    def _update_catalog(self) -> Partition | None:
        catalog = self._lake.catalog
        registered = catalog.get(self._table, [self._values])
        if not (commits := self.commits()):
            return registered[0] if registered else None
        latest = commits[-1].partitions
        # The catalog was asked only for the last partition, so several are always registered.
        if len(latest) > 1 or (latest and registered != [latest[-1].under(self._table)]):
            *others, last = latest
            own = last if self._redeclare else last.under(self._table)
            if not unreadable_columns(last.table, own.table):
                catalog.register([*others, own], redeclare=self._redeclare)
        earlier = [partition for commit in commits[:-1] for partition in commit.partitions]
        standing = {partition.identity for partition in latest}
        if gone := {p.identity: p for p in earlier + registered if p.identity not in standing}:
            catalog.unregister(list(gone.values()))
        return latest[-1] if latest else None

    def _list(self) -> None:
        self._files = list(self._lake.storage.list(self._folder))
        self._markers = markers_by_folder(self._files).get(self._folder, {})
        self._number = max(self._markers, default=0)


def registration_lock(lake: Lake, table: Table) -> AbstractContextManager[object]:
    return lake.lock(f"commits of {table}")


def conflict(current: Partition) -> PartitionConflictError:
    return PartitionConflictError(
        f"{current} is already registered with other content. To change it, ask to replace it."
    )


def version_of(key: str) -> int:
    """The version that `write` made this file for, or 0 if it is not one of those."""
    match = _VERSION_FILE.fullmatch(key)
    return int(match[1]) if match else 0


def successor_key(key: str) -> str | None:
    """The marker that would replace this one. None for a commit record that is no marker."""
    match = _MARKER.fullmatch(key)
    return _marker_key(match[1], int(match[2]) + 1) if match else None


def markers_by_folder(files: Iterable[StoredFile]) -> dict[str, dict[int, StoredFile]]:
    found = ((m[1], int(m[2]), file) for file in files if (m := _MARKER.fullmatch(file.key)))
    markers: dict[str, dict[int, StoredFile]] = {}
    for folder, number, file in sorted(found):
        markers.setdefault(folder, {})[number] = file
    return markers


def _marker_key(folder: str, number: int) -> str:
    return f"{folder}/_commit-{number:06}.json"
