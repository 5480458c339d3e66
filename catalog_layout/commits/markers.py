"""Commit markers: the record, beside a partition's files, of which of them are the partition.

    sample_id=S1/_commit-000001.json    sample_id=S1/v000001-5f2c9a1e/part-0.parquet
    sample_id=S1/_commit-000002.json    sample_id=S1/v000002-08b7d3c4/part-0.parquet

A marker is created only if absent, so each number has one winner on any storage. The highest one
is the truth, and the catalog follows it.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import msgspec

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition, Values, partition_location
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage, StoredFile, data_files
from catalog_layout.storage.versioned import read_record

MARKER_FORMAT = 1
# A query that resolved a version before it was replaced has this long to finish.
KEEP_REPLACED_SECONDS = 24 * 60 * 60

_MARKER = re.compile(r"(.*)/_commit-([0-9]+)\.json")
_VERSION_FILE = re.compile(r".*/_?v([0-9]{6,})-[0-9a-f]{8}/[^/]+")


class _Marker(msgspec.Struct):
    format: int
    partition: Partition


class History:
    """One partition's commits, as they stood when they were listed."""

    def __init__(self, lake: Lake, table: Table, values: Values) -> None:
        self._lake = lake
        self._table = table
        self._values = values
        self._folder = partition_location(table, values)
        self._list()

    def committed(self) -> list[Partition]:
        """Every version that still has a marker, oldest first."""
        return [read_marker(self._lake.storage, marker.key) for marker in self._markers.values()]

    def settle(self, *, redeclare: bool = False) -> Partition | None:
        """Make the catalog name the latest commit, which a killed writer may not have done."""
        catalog = self._lake.catalog
        with self._lake.lock(f"commits of {self._table}"):
            self._list()
            # Machines that share no lock may register out of order, so each looks again after.
            while True:
                registered = next(iter(catalog.get(self._table, [self._values])), None)
                if not (number := self._number):
                    return registered
                latest = read_marker(self._lake.storage, self._markers[number].key)
                wanted = latest if redeclare else latest.under(self._table)
                if not unreadable_columns(latest.table, wanted.table) and (
                    registered != latest.under(self._table)
                ):
                    catalog.register([wanted], replace=True, redeclare=redeclare)
                self._list()
                if self._number == number:
                    return latest

    def next_location(self) -> str:
        """A folder of this writer's own, for the next version."""
        # Athena reads a location's subfolders too, and adopted files make this folder a location.
        hidden = "_" if data_files(self._folder, self._files) else ""
        return f"{self._folder}/{hidden}v{self._number + 1:06}-{os.urandom(4).hex()}"

    def commit(self, partition: Partition) -> bool:
        """False if another writer has committed since the listing."""
        partition.require_within_limits()
        key = f"{self._folder}/_commit-{self._number + 1:06}.json"
        marker = msgspec.json.encode(_Marker(MARKER_FORMAT, partition))
        # A request whose answer was lost is sent again, and then finds its own marker.
        return self._lake.storage.create(key, marker) or self._lake.storage.read(key) == marker

    def sweep(self) -> None:
        """Delete versions that lost their number to another, and those replaced long ago."""
        storage = self._lake.storage
        expired_before = time.time() - KEEP_REPLACED_SECONDS
        kept: set[str] = set()
        expired = []
        for marker, successor in zip_longest(self._markers.values(), [*self._markers.values()][1:]):
            try:
                version = read_marker(storage, marker.key)
            except MissingFileError:  # Another writer is sweeping.
                return
            if successor and successor.modified < expired_before and not version.adopted:
                expired.append(marker.key)
            else:
                kept.update(version.file_keys)
        decided = (file.key for file in self._files if 0 < version_of(file.key) <= self._number)
        storage.delete([*(key for key in decided if key not in kept), *expired])

    def _list(self) -> None:
        self._files = list(self._lake.storage.list(self._folder))
        self._markers = _markers_by_folder(self._files).get(self._folder, {})
        self._number = max(self._markers, default=0)


def version_of(key: str) -> int:
    """The version that `write` made this file for, or 0 if it is not one of those."""
    match = _VERSION_FILE.fullmatch(key)
    return int(match[1]) if match else 0


def histories(storage: Storage, folder: str) -> Iterator[list[Partition]]:
    """The committed versions, oldest first, of each partition under a folder."""
    for markers in _markers_by_folder(storage.list(folder)).values():
        yield [read_marker(storage, marker.key) for marker in markers.values()]


def read_marker(storage: Storage, key: str) -> Partition:
    try:
        return read_record(storage, key, _Marker, MARKER_FORMAT).partition
    except ValueError as error:
        raise CatalogError(
            f"The commit marker {storage.uri(key)} is damaged: {error}. Delete it, and write the "
            "partition again."
        ) from error


def _markers_by_folder(files: Iterable[StoredFile]) -> dict[str, dict[int, StoredFile]]:
    found = ((m[1], int(m[2]), file) for file in files if (m := _MARKER.fullmatch(file.key)))
    markers: dict[str, dict[int, StoredFile]] = {}
    for folder, number, file in sorted(found):
        markers.setdefault(folder, {})[number] = file
    return markers
