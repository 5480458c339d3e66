"""Which partitions the Iceberg mirror's snapshots name, so that clean-up spares their files.

The mirror keeps one record of pins for each group of tables. A refresh that finds a change raises
the record's generation, and each snapshot states the generation that it shows. A partition is
pinned for as long as a snapshot is kept whose generation lies between its `since` and `until`.
"""

import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from catalog_layout.schema.partitions import Partition, Values
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.versioned import find_record

MIRROR_FOLDER = "_iceberg"
PINS_FOLDER = f"{MIRROR_FOLDER}/_pins"
PINS_FORMAT = 1


class Pin(msgspec.Struct, array_like=True):
    values: Values
    file: str
    """The name of one of the partition's files, if it has any."""
    version: int
    """A checksum that changes with its files."""
    since: int
    """The first generation that shows it."""
    until: int = 0
    """The first generation that no longer shows it, or 0."""


class Pins(msgspec.Struct):
    by_location: dict[str, Pin] = {}
    tables: list[str] = []
    """The Iceberg tables that show these partitions."""
    generation: int = 0
    first_whole_generation: int = 0
    """Snapshots of earlier generations name a file that has since been removed or overwritten."""
    epoch: str = msgspec.field(default_factory=lambda: os.urandom(4).hex())
    """Tells these generations from those of a record that was lost."""
    format: int = PINS_FORMAT

    def update(self, shown: Sequence[Partition], storage: Storage) -> None:
        """Pin what is shown now, and end the pins of what no longer is."""
        generation = self.generation + 1
        for partition in shown:
            contents = msgspec.json.encode([partition.files, partition.parameters], order="sorted")
            version, old = zlib.crc32(contents), self.by_location.get(partition.location)
            if old and old.version != version:  # Written again under the same names.
                self.first_whole_generation = generation
            if not old or old.version != version or old.until:
                file = partition.files[0] if partition.files else ""
                pin = Pin(partition.values, file, version, since=generation)
                self.by_location[partition.location] = pin
                self.generation = generation
        for location in self.by_location.keys() - {partition.location for partition in shown}:
            pin = self.by_location[location]
            if not pin.until:
                pin.until = self.generation = generation
            if pin.file and storage.size(f"{location}/{pin.file}") is None:  # Removed, or dropped.
                self.first_whole_generation = max(self.first_whole_generation, pin.until)

    def release(self, oldest_kept: int) -> None:
        """Forget the partitions that no snapshot of this generation or a later one shows."""
        pins = self.by_location.items()
        self.by_location = {at: pin for at, pin in pins if not 0 < pin.until <= oldest_kept}


def pinned_locations(storage: Storage, table: Table) -> Collection[str]:
    return read_pins(storage, pins_key(table)).by_location


def has_mirror(storage: Storage) -> bool:
    return any(storage.list(PINS_FOLDER))


def read_pins(storage: Storage, key: str) -> Pins:
    """The mirror is disposable: a record that is missing or damaged pins nothing."""
    return find_record(storage, key, Pins, PINS_FORMAT) or Pins()


@contextmanager
def saving(pins: Pins, storage: Storage, key: str) -> Iterator[None]:
    """Store the pins if the block changes them."""
    before = msgspec.json.encode(pins)
    yield
    if (after := msgspec.json.encode(pins)) != before:
        storage.write(key, after)


def pins_key(table: Table) -> str:
    return f"{PINS_FOLDER}/{table}.json"
