"""Which partitions the Iceberg mirror's snapshots name, so that clean-up spares their files.

The mirror keeps one record of pins for each group of tables. A refresh that finds a change raises
the record's generation, and each snapshot states the generation that it shows. A partition is
pinned for as long as a snapshot is kept whose generation lies between its `since` and `until`.
"""

import os
from collections.abc import Collection

import msgspec

from catalog_layout.schema.partitions import Values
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


def pinned_locations(storage: Storage, table: Table) -> Collection[str]:
    return read_pins(storage, pins_key(table)).by_location


def has_mirror(storage: Storage) -> bool:
    return any(storage.list(PINS_FOLDER))


def read_pins(storage: Storage, key: str) -> Pins:
    """The mirror is disposable: a record that is missing or damaged pins nothing."""
    return find_record(storage, key, Pins, PINS_FORMAT) or Pins()


def pins_key(table: Table) -> str:
    return f"{PINS_FOLDER}/{table}.json"
