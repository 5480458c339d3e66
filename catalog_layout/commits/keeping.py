"""How long a replaced file is kept: a day for running queries, and longer for Iceberg snapshots."""

from datetime import UTC, datetime, timedelta

import msgspec

from catalog_layout.lake import Lake
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage
from catalog_layout.storage.versioned import find_record

KEEP = timedelta(days=1)

MIRROR_FOLDER = "_iceberg"
PINS_KEY = f"{MIRROR_FOLDER}/_pins.json"
PINS_FORMAT = 1


class Pins(msgspec.Struct, frozen=True):
    """Which replaced files the Iceberg mirror may still name. Each refresh renews it."""

    since: dict[str, datetime]
    """By a table's folder: its snapshots name no file that was replaced before this time."""
    until: datetime
    """If there has been no refresh by then, the mirror counts as abandoned."""
    format: int = PINS_FORMAT


def kept_until(lake: Lake, table: Table, replaced_at: datetime, keep: timedelta = KEEP) -> datetime:
    pins = read_pins(lake.storage)
    since = pins.since.get(table.location)
    is_pinned = since is not None and replaced_at >= since
    return max(replaced_at + keep, pins.until) if is_pinned else replaced_at + keep


def read_pins(storage: Storage) -> Pins:
    """The mirror is disposable, so a record that is missing or damaged pins nothing."""
    return find_record(storage, PINS_KEY, Pins, PINS_FORMAT) or Pins({}, datetime.now(UTC))


def has_mirror(storage: Storage) -> bool:
    return any(storage.list(MIRROR_FOLDER))
