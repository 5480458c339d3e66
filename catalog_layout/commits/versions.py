"""Where a partition that can be replaced keeps its commit record and its versions.

sample_id=S1/_commit.json
sample_id=S1/v000002-08b7d3c4/part-0.parquet
"""

import os
import re
from collections.abc import Iterable

from catalog_layout.commits.record import Commit, Written
from catalog_layout.errors import PartitionConflictError
from catalog_layout.schema.partitions import Partition, Values, partition_location
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage, StoredFile, data_files

RECORD_NAME = "_commit.json"

_VERSION_FILE = re.compile(r".*/_?v([0-9]{6,})-[0-9a-f]{8}/[^/]+")


def record_key(table: Table, values: Values) -> str:
    return f"{partition_location(table, values)}/{RECORD_NAME}"


def record_keys(files: Iterable[StoredFile]) -> list[str]:
    return sorted(file.key for file in files if file.key.endswith(f"/{RECORD_NAME}"))


def next_version(storage: Storage, table: Table, values: Values, names: Iterable[str]) -> Partition:
    """A partition of these files, in a folder that no other version has had."""
    folder = partition_location(table, values)
    files = list(storage.list(folder))
    number = max((version_of(file.key) for file in files), default=0) + 1
    # Athena reads a location's subfolders too, and adopted files make this folder a location.
    hidden = "_" if data_files(folder, files) else ""
    location = f"{folder}/{hidden}v{number:06}-{os.urandom(4).hex()}"
    return Partition(table, values, location, tuple(names))


def records_of(storage: Storage, outcomes: Iterable[Written]) -> dict[str, Commit]:
    """A record for each partition that changes, by its key."""
    records = {}
    for new in (each.partition for each in outcomes if each.status != "unchanged"):
        old = Commit.find(storage, key := record_key(new.table, new.values))
        # Another tool's files stay in place, and must not be adopted again.
        earlier = [*old.superseded, *old.partitions] if old else []
        superseded = [p for p in earlier if p.adopted and p.file_keys != new.file_keys]
        records[key] = Commit.of([new], {"superseded": superseded} if superseded else None)
    return records


def conflict(current: Partition) -> PartitionConflictError:
    return PartitionConflictError(
        f"{current} is already registered with other content. To change it, ask to replace it."
    )


def version_of(key: str) -> int:
    """The version that `write` made this file for, or 0 if it is not one of those."""
    match = _VERSION_FILE.fullmatch(key)
    return int(match[1]) if match else 0
