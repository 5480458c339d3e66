"""One Iceberg table of the mirror: its schema, its next snapshot, and the expiry of old ones.

Partitions are spread over manifests by a hash, and each manifest is named for a digest of what it
lists. A snapshot shares with its parent the manifests whose digest has not changed, so it reads
few files however large the table is.
"""

# PyIceberg's models take their fields by name, and mypy knows only their hyphenated aliases.
# mypy: disable-error-code="call-arg"

import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import pairwise

from pyiceberg.manifest import (
    DataFile,
    ManifestEntry,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table as IcebergTable
from pyiceberg.table import update
from pyiceberg.table.name_mapping import create_mapping_from_schema
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRefType
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.types import NestedField

from catalog_layout.errors import CatalogError
from catalog_layout.iceberg.catalog import key_at
from catalog_layout.iceberg.format import FORMAT_VERSION, partition_fields
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.versioned import json_digest

PARTITIONS_PER_MANIFEST = 16

_CONTENTS = "civiclake.contents"
_OWN_FILE = re.compile(r".*/([0-9]+)-(?:manifest|list)-([^/-]+)[^/]*\.avro")

Slots = Mapping[str, Sequence[Partition]]
"""The partitions that share a manifest, by a digest of their files."""


def slots_of(partitions: Sequence[Partition]) -> Slots:
    # A power of two, because changing the number rewrites every manifest.
    count = 1 << (max(len(partitions) - 1, 0) // PARTITIONS_PER_MANIFEST).bit_length()
    slots: dict[int, list[Partition]] = defaultdict(list)
    for partition in partitions:
        slots[zlib.crc32(repr(partition.values).encode()) % count].append(partition)
    return {
        json_digest([(p.location, p.files, p.parameters) for p in slot]): slot
        for slot in slots.values()
    }


class TableUpdate:
    """Changes to one table, which `commit` makes in one step."""

    def __init__(
        self,
        storage: Storage,
        iceberg: IcebergTable,
        fields: Sequence[NestedField],
        keys: Sequence[Column],
    ) -> None:
        self._storage = storage
        self._iceberg = iceberg
        self._updates: list[update.TableUpdate] = []
        self._parent = iceberg.current_snapshot()
        self._parent_id = self._parent.snapshot_id if self._parent else None
        self.snapshots = sorted(iceberg.snapshots(), key=lambda each: each.sequence_number or 0)
        """Oldest first, as they will be after the commit."""
        self._schema = self._declare_columns(fields)
        self._spec = self._declare_partitions(keys)

    def shows(self, slots: Slots) -> bool:
        summary = self._parent.summary if self._parent else None
        return bool(summary and summary[_CONTENTS] == self._digest(slots))

    def add_snapshot(
        self, slots: Slots, describe: Callable[[Sequence[Partition]], list[DataFile]], *, full: bool
    ) -> None:
        """With `full`, no manifest is shared with the parent."""
        metadata = self._iceberg.metadata
        snapshot_id, number = metadata.new_snapshot_id(), metadata.next_sequence_number()
        inherited = self._parent.manifests(self._iceberg.io) if self._parent and not full else []
        named = {own[2]: m for m in inherited if (own := _OWN_FILE.fullmatch(m.manifest_path))}
        manifests, files = [], []
        for contents, partitions in slots.items():
            if (digest := self._digest([contents])) in named:
                manifests.append(named[digest])
            elif listed := describe(partitions):
                name = f"{number}-manifest-{digest}"
                manifests.append(self._write_manifest(name, listed, snapshot_id))
                files += listed
        listing = self._new_file(f"{number}-list")
        output = self._iceberg.io.new_output(listing)
        with write_manifest_list(
            FORMAT_VERSION, output, snapshot_id, self._parent_id, number, "deflate"
        ) as writer:
            writer.add_manifests(manifests)
        totals = {
            "added-data-files": len(files),
            "added-records": sum(file.record_count for file in files),
            "total-data-files": sum(map(_file_count, manifests)),
            "total-records": sum(map(_row_count, manifests)),
            **dict.fromkeys(
                ("total-delete-files", "total-position-deletes", "total-equality-deletes"), 0
            ),
            _CONTENTS: self._digest(slots),
        }
        operation = Operation.OVERWRITE if self._parent else Operation.APPEND
        snapshot = Snapshot(
            snapshot_id=snapshot_id,
            parent_snapshot_id=self._parent_id,
            sequence_number=number,
            manifest_list=listing,
            summary=Summary(operation, **{name: str(value) for name, value in totals.items()}),
            schema_id=self._schema.schema_id,
        )
        self.snapshots.append(snapshot)
        self._updates += [
            update.AddSnapshotUpdate(snapshot=snapshot),
            update.SetSnapshotRefUpdate(
                ref_name=MAIN_BRANCH, type=SnapshotRefType.BRANCH, snapshot_id=snapshot_id
            ),
        ]

    def expire(self, retention: timedelta, *, verify_all: bool) -> None:
        """Keep each snapshot that was current within the retention period, if it is still whole.

        Without `verify_all`, only the snapshot that has just been replaced is checked for that.
        """
        replaced_before = (time.time() - retention.total_seconds()) * 1000
        expired = 0
        for position, (snapshot, successor) in enumerate(pairwise(self.snapshots), 1):
            is_checked = verify_all or snapshot.snapshot_id == self._parent_id
            if successor.timestamp_ms <= replaced_before or (
                is_checked and self._has_lost_files(snapshot, successor)
            ):
                expired = position
        if expired:
            ids = [snapshot.snapshot_id for snapshot in self.snapshots[:expired]]
            self._updates.append(update.RemoveSnapshotsUpdate(snapshot_ids=ids))
            del self.snapshots[:expired]

    def commit(self, folder: str) -> None:
        """Then delete the metadata in the table's `folder` that nothing names any more."""
        if not self._updates:
            return
        storage = self._storage
        unchanged = update.AssertRefSnapshotId(ref=MAIN_BRANCH, snapshot_id=self._parent_id)
        done = self._iceberg.catalog.commit_table(self._iceberg, (unchanged,), tuple(self._updates))
        oldest = self.snapshots[0]
        named = {done.metadata_location, oldest.manifest_list}
        named.update(entry.metadata_file for entry in done.metadata.metadata_log)
        named.update(manifest.manifest_path for manifest in oldest.manifests(self._iceberg.io))

        def is_unused(key: str) -> bool:
            # A later snapshot names only what the oldest does, and what was written after that.
            own = _OWN_FILE.fullmatch(key)
            if own:
                is_early = int(own[1]) <= (oldest.sequence_number or 0)
            else:
                is_early = key.endswith(".json")
            return is_early and storage.uri(key) not in named

        storage.delete([file.key for file in storage.list(folder) if is_unused(file.key)])

    def _has_lost_files(self, snapshot: Snapshot, successor: Snapshot) -> bool:
        """Whether a file that the successor does not have was removed, or overwritten in place."""
        io, storage = self._iceberg.io, self._storage

        def files(manifests: set[ManifestFile]) -> set[tuple[str, int]]:
            listed = (e.data_file for each in manifests for e in each.fetch_manifest_entry(io))
            return {(file.file_path, file.file_size_in_bytes) for file in listed}

        try:
            old, new = set(snapshot.manifests(io)), set(successor.manifests(io))
            replaced = files(old - new) - files(new - old)
            return any(storage.size(key_at(storage, path)) != size for path, size in replaced)
        except CatalogError:  # Its own metadata is lost, or names something outside the lake.
            return True

    def _digest(self, contents: Iterable[str]) -> str:
        """The types count too, as each file must be seen to fit a new one."""
        types = [f"{field.name} {field.field_type}" for field in self._schema.fields]
        return json_digest([types, sorted(contents)])[:24]

    def _declare_columns(self, fields: Sequence[NestedField]) -> Schema:
        current = self._iceberg.schema()
        if list(map(str, current.fields)) == list(map(str, fields)):
            return current
        schema = Schema(*fields, schema_id=max(self._iceberg.schemas()) + 1)
        # Not every file has field ids.
        mapping = create_mapping_from_schema(schema).model_dump_json()
        self._updates += [
            update.AddSchemaUpdate(schema=schema),
            update.SetCurrentSchemaUpdate(schema_id=-1),
            update.SetPropertiesUpdate(updates={"schema.name-mapping.default": mapping}),
        ]
        return schema

    def _declare_partitions(self, keys: Sequence[Column]) -> PartitionSpec:
        current, fields = self._iceberg.spec(), partition_fields(keys)
        if current.fields == fields:
            return current
        spec = PartitionSpec(*fields, spec_id=current.spec_id + 1)
        self._updates += [
            update.AddPartitionSpecUpdate(spec=spec),
            update.SetDefaultSpecUpdate(spec_id=-1),
        ]
        return spec

    def _write_manifest(
        self, name: str, files: Sequence[DataFile], snapshot_id: int
    ) -> ManifestFile:
        output = self._iceberg.io.new_output(self._new_file(name))
        with write_manifest(
            FORMAT_VERSION, self._spec, self._schema, output, snapshot_id, "null"
        ) as writer:
            for file in files:
                writer.add(ManifestEntry.from_args(data_file=file))
        return writer.to_manifest_file()

    def _new_file(self, name: str) -> str:
        return f"{self._iceberg.location()}/metadata/{name}-{os.urandom(6).hex()}.avro"


def _file_count(manifest: ManifestFile) -> int:
    return (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)


def _row_count(manifest: ManifestFile) -> int:
    return (manifest.added_rows_count or 0) + (manifest.existing_rows_count or 0)
