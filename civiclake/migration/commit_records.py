"""Give each partition one commit record, in place of its numbered markers.

Releases 0.1.0 and 0.2.0 kept a marker for each version, the highest of which was in force. They
marked a run's manifest `prepared` or `withdrawn` where there is now a journal, and pinned each file
of the Iceberg mirror by name.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from catalog_layout.commits.journal import Change, Journal, folder_of
from catalog_layout.commits.keeping import MIRROR_FOLDER, PINS_KEY, Pins
from catalog_layout.commits.record import Commit
from catalog_layout.commits.versions import RECORD_NAME, version_of
from catalog_layout.errors import LostCatalogError
from catalog_layout.lake import Lake
from catalog_layout.schema.fitting import unreadable_columns
from catalog_layout.schema.partitions import Partition
from catalog_layout.storage.interface import StoredFile
from hospital_lakehouse.runs.catalog import MANIFESTS

_MARKER = re.compile(r"(.*)/_commit-[0-9]+\.json")
_OLD_PINS = f"{MIRROR_FOLDER}/_pins/"
_TIME_TO_REFRESH = timedelta(days=14)


def migrate(lake: Lake) -> None:
    files = {file.key: file for file in sorted(lake.storage.list(""))}
    markers = defaultdict(list)
    for key, file in files.items():
        if match := _MARKER.fullmatch(key):
            markers[match[1]].append(file)
        elif key.startswith(f"{MANIFESTS}/"):
            _settle_run(lake, key)
    named = {key for each in markers.items() for key in _replace_markers(lake, *each, files)}
    _delete_uncommitted(lake, files, named)
    _replace_pins(lake, [key for key in files if key.startswith(_OLD_PINS)])
    # The record in force goes last, so that a second try finds the same one.
    lake.storage.delete(marker.key for each in markers.values() for marker in each)


def _replace_markers(
    lake: Lake, folder: str, markers: list[StoredFile], files: dict[str, StoredFile]
) -> Iterator[str]:
    """Yields the files that they name."""
    key = f"{folder}/{RECORD_NAME}"
    *earlier, latest = (_read_marker(lake, marker, files) for marker in markers)
    if latest is None:  # `catalog check` goes on reporting it, and its files stay.
        lake.storage.write(key, lake.storage.read(markers[-1].key))
        return
    old = [partition for commit in earlier if commit for partition in commit.partitions]
    yield from (key for each in (*old, *latest.partitions) for key in each.file_keys)
    with suppress(LostCatalogError):
        _register(lake, latest.partitions, old)
    if latest.partitions and key not in files:
        superseded = [p for p in old if p.adopted and p.file_keys != latest.file_keys]
        payload = latest.body | ({"superseded": superseded} if superseded else {})
        lake.storage.write(key, Commit.of(latest.partitions, payload).encode())
    if latest.partitions and old:
        Journal(lake, folder_of(key)).close_entry(Change([], old, {key: ""}))
    else:
        lake.storage.delete(key for each in old if not each.adopted for key in each.file_keys)


def _read_marker(lake: Lake, marker: StoredFile, files: dict[str, StoredFile]) -> Commit | None:
    try:
        fields = msgspec.json.decode(lake.storage.read(marker.key), type=dict)
        if "partition" not in fields:
            return Commit.read(lake.storage, marker.key)
        partition = msgspec.convert(fields["partition"], Partition)
    except ValueError:
        return None
    # Release 0.1.0 had one partition to a marker, and no digest of another tool's files.
    keys = partition.file_keys
    if partition.adopted and all(k in files and files[k].modified <= marker.modified for k in keys):
        from catalog_layout.adoption import contents_of  # It loads DuckDB.

        partition = replace(partition, parameters=contents_of(lake.storage, keys))
    return Commit.of([partition])


def _register(lake: Lake, latest: list[Partition], old: list[Partition]) -> None:
    """A writer that was killed may not have brought the catalog up to its marker."""
    catalog, behind = lake.catalog, []
    for partition in latest:
        table = catalog.find_table(partition.table.database, partition.table.name)
        if table and catalog.get(table, [partition.values]) != [partition.under(table)]:
            if not partition.values:  # Its commit decides its columns.
                behind.append(partition)
            elif not unreadable_columns(partition.table, table):
                behind.append(partition.under(table))
    standing = {partition.identity for partition in latest}
    gone = [partition for partition in old if partition.identity not in standing]
    if behind or gone:
        catalog.register(behind, redeclare=True, removing=gone)


def _delete_uncommitted(lake: Lake, files: dict[str, StoredFile], named: set[str]) -> None:
    """The versions that killed writers left beside a sound marker's."""
    folders = {key.rsplit("/", 2)[0] for key in named if version_of(key)}
    versions = (key for key in files.keys() - named if version_of(key))
    lake.storage.delete([key for key in versions if key.rsplit("/", 2)[0] in folders])


def _settle_run(lake: Lake, key: str) -> None:
    """Delete a run that was being removed, or that never reached the catalog."""
    content = lake.storage.read(key)
    if b'"status": "success"' in content[:30]:
        return
    try:
        fields = msgspec.json.decode(content, type=dict)
        partitions = msgspec.convert(fields.get("partitions", []), list[Partition])
        status, paths = fields["status"], [each["path"] for each in fields["artifacts"].values()]
    except (ValueError, KeyError):  # `hospital verify` reports it.
        return
    is_abandoned = status == "withdrawn"
    with suppress(LostCatalogError):
        if status == "prepared" and partitions:
            is_abandoned = not lake.catalog.get(partitions[-1].table, [partitions[-1].values])
        if is_abandoned:
            lake.catalog.unregister(partitions[::-1])
    if is_abandoned:
        lake.storage.delete([*paths, key])


def _replace_pins(lake: Lake, keys: list[str]) -> None:
    """Everything stays pinned until the mirror's next refresh."""
    folders: set[str] = set()
    for key in keys:
        with suppress(ValueError, KeyError):
            pinned = msgspec.json.decode(lake.storage.read(key), type=dict)["by_location"]
            folders.update(map(folder_of, pinned))
    if keys and lake.storage.size(PINS_KEY) is None:
        since = dict.fromkeys(folders, datetime.fromtimestamp(0, UTC))
        pins = Pins(since, datetime.now(UTC) + _TIME_TO_REFRESH)
        lake.storage.write(PINS_KEY, msgspec.json.encode(pins))
    lake.storage.delete(keys)
