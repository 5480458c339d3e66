"""One Iceberg table of the mirror: its schema, its next snapshot, and the expiry of old ones.

Files are spread over manifests by a hash of their partition. A snapshot writes only the manifests
that hold a changed partition, and shares the others with its parent. So its cost does not grow
with the table, and manifests never pile up, as they would with one for each load.
"""

# PyIceberg's models take their fields by name, and mypy knows only their hyphenated aliases.
# mypy: disable-error-code="call-arg"

import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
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

from catalog_layout.commits.pins import Pins
from catalog_layout.iceberg.format import (
    FORMAT_VERSION,
    PartitionKey,
    iceberg_fields,
    key_of,
    partition_fields,
)
from catalog_layout.schema.tables import Column, Table
from catalog_layout.storage.interface import Storage

FILES_PER_MANIFEST = 64

_GENERATION = "civiclake.generation"
_MANIFEST = re.compile(r".*/[0-9]+-manifest-([0-9]+)-of-([0-9]+)-\w+\.avro")
_OWN_FILE = re.compile(r".*/([0-9]+)-(manifest|list)-[^/]+\.avro")


class TableUpdate:
    """Changes to one table, which `commit` makes in one step."""

    def __init__(
        self, iceberg: IcebergTable, table: Table, keys: Sequence[Column], pins: Pins
    ) -> None:
        self._iceberg = iceberg
        self._pins = pins
        self._updates: list[update.TableUpdate] = []
        self._parent = iceberg.current_snapshot()
        self._parent_id = self._parent.snapshot_id if self._parent else None
        self.snapshots = sorted(iceberg.snapshots(), key=lambda each: each.sequence_number or 0)
        """Oldest first, as they will be after the commit."""
        self.shown_generation = self.generation_of(self._parent)
        """The current snapshot's generation, or None if all files must be listed anew."""
        self._schema = self._declare_columns(table)
        self._spec = self._declare_partitions(keys)

    def generation_of(self, snapshot: Snapshot | None) -> int | None:
        """None for a snapshot that another program made, or an earlier mirror."""
        stated = snapshot.summary[_GENERATION] if snapshot and snapshot.summary else None
        epoch, _, generation = (stated or "").partition("/")
        return int(generation) if epoch == self._pins.epoch else None

    def add_snapshot(
        self, files: Sequence[DataFile], replaced: Collection[PartitionKey] | None
    ) -> None:
        """Put these files in the place of those partitions or, with None, of everything."""
        metadata = self._iceberg.metadata
        snapshot_id, number = metadata.new_snapshot_id(), metadata.next_sequence_number()
        parent = None if replaced is None else self._parent
        inherited = parent.manifests(self._iceberg.io) if parent else []
        manifests = self._manifests(inherited, files, replaced or (), snapshot_id, number)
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
            _GENERATION: f"{self._pins.epoch}/{self._pins.generation}",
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

    def expire(self, retention: timedelta) -> None:
        """Keep each snapshot that was current within the retention period, if it is still whole."""
        replaced_before = (time.time() - retention.total_seconds()) * 1000
        expired = 0
        for position, (snapshot, successor) in enumerate(pairwise(self.snapshots), 1):
            generation = self.generation_of(snapshot)
            is_whole = generation is not None and generation >= self._pins.first_whole_generation
            if successor.timestamp_ms <= replaced_before or not is_whole:
                expired = position
        if expired:
            ids = [snapshot.snapshot_id for snapshot in self.snapshots[:expired]]
            self._updates.append(update.RemoveSnapshotsUpdate(snapshot_ids=ids))
            del self.snapshots[:expired]

    def commit(self, storage: Storage, folder: str) -> None:
        """Then delete the metadata in the table's `folder` that nothing names any more."""
        if not self._updates:
            return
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

    def _declare_columns(self, table: Table) -> Schema:
        current, fields = self._iceberg.schema(), iceberg_fields(table)
        if list(map(str, current.fields)) == list(map(str, fields)):
            return current
        types = {field.name: field.field_type for field in current.fields}
        if any(types.get(field.name, field.field_type) != field.field_type for field in fields):
            self.shown_generation = None  # Each file must be seen to fit the new type.
        schema = Schema(*fields, schema_id=max(self._iceberg.schemas()) + 1)
        # Files of the first release, and those of other tools, have no field ids.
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

    def _manifests(
        self,
        inherited: Sequence[ManifestFile],
        files: Sequence[DataFile],
        replaced: Collection[PartitionKey],
        snapshot_id: int,
        number: int,
    ) -> list[ManifestFile]:
        """A manifest is shared with the parent unless its slot, or the slots' count, changed."""
        slots = {manifest: _slot_and_count(manifest) for manifest in inherited}
        old_count = max((count for _, count in slots.values()), default=0)
        count = _manifest_count(sum(map(_file_count, inherited)) + len(files), old_count)
        changed = {_slot(key, count) for key in replaced}
        shared = [m for m, (slot, of) in slots.items() if of == count and slot not in changed]
        kept: dict[int, list[ManifestEntry]] = defaultdict(list)
        for manifest in {*inherited} - {*shared}:
            for entry in manifest.fetch_manifest_entry(self._iceberg.io):
                if (key := key_of(entry.data_file)) not in replaced:
                    kept[_slot(key, count)].append(entry)
        added: dict[int, list[DataFile]] = defaultdict(list)
        for file in files:
            added[_slot(key_of(file), count)].append(file)
        written = []
        for slot in sorted({*kept, *added}):
            output = self._iceberg.io.new_output(
                self._new_file(f"{number}-manifest-{slot}-of-{count}")
            )
            with write_manifest(
                FORMAT_VERSION, self._spec, self._schema, output, snapshot_id, "null"
            ) as writer:
                for entry in kept[slot]:
                    writer.existing(entry)
                for file in added[slot]:
                    writer.add(ManifestEntry.from_args(data_file=file))
            written.append(writer.to_manifest_file())
        return [*written, *shared]

    def _new_file(self, name: str) -> str:
        return f"{self._iceberg.location()}/metadata/{name}-{os.urandom(6).hex()}.avro"


def _manifest_count(files: int, old: int) -> int:
    """A power of two. Changing it rewrites every manifest, so `old` stays while it is near."""
    ideal = 1 << (max(files - 1, 0) // FILES_PER_MANIFEST).bit_length()
    return old if ideal / 2 <= old <= ideal * 2 else ideal


def _slot(key: PartitionKey, count: int) -> int:
    return zlib.crc32("\0".join(map(str, key)).encode()) % count


def _slot_and_count(manifest: ManifestFile) -> tuple[int, int]:
    match = _MANIFEST.fullmatch(manifest.manifest_path)
    assert match
    return int(match[1]), int(match[2])


def _file_count(manifest: ManifestFile) -> int:
    return (manifest.added_files_count or 0) + (manifest.existing_files_count or 0)


def _row_count(manifest: ManifestFile) -> int:
    return (manifest.added_rows_count or 0) + (manifest.existing_rows_count or 0)
