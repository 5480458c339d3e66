"""The commit protocol: any number of commit records are put or deleted, all or nothing.

    journal entry -> files -> one catalog transaction -> commit records -> entry closed

The entry comes first so that a crash leaves no file that nothing names. The next writer finishes
a change that had reached the catalog, and undoes any other. A closed entry names the files that
its change replaced, until they are deleted.
"""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from catalog_layout.commits.keeping import kept_until
from catalog_layout.commits.record import Commit
from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Filters, Partition, allows
from catalog_layout.schema.tables import Table
from catalog_layout.storage.versioned import read_record

JOURNALS = "_commits"
JOURNAL_FORMAT = 1
_OPEN_ENTRY = "prepared.json"
_REPLACED, _REMOVED = "replaced.json", "removed.json"


class Change(msgspec.Struct, frozen=True):
    """An entry of a journal."""

    added: list[Partition]
    removed: list[Partition]
    """Those that are replaced or dropped."""
    records: dict[str, str]
    """The new text of each commit record. An empty one is deleted."""
    redeclare: bool = False
    format: int = JOURNAL_FORMAT


class Journal:
    """The changes to the commit records in one folder. Get it from `open_journal`."""

    def __init__(self, lake: Lake, folder: str) -> None:
        self._lake = lake
        self._folder = folder
        self._open_key = f"{JOURNALS}/{folder}/{_OPEN_ENTRY}"

    def commit(
        self,
        records: Mapping[str, Commit],
        uploads: Iterable[tuple[Path, str]] = (),
        *,
        redeclare: bool = False,
    ) -> None:
        """Put each record in the place of the one at its key, with all of that one's partitions."""
        added = [partition for record in records.values() for partition in record.partitions]
        for partition in added:
            partition.require_within_limits()
        texts = {key: record.encode().decode() for key, record in records.items()}
        self._make(Change(added, self._in_force(records, added), texts, redeclare), uploads)

    def remove(self, records: Mapping[str, Sequence[Partition]]) -> None:
        """Delete each record. The partitions given with it go too, in case it is lost."""
        known = [partition for partitions in records.values() for partition in partitions]
        removed = _distinct([*known, *self._in_force(records, known)])
        self._make(Change([], removed, dict.fromkeys(records, "")))

    def close_entry(self, change: Change, kind: str = _REPLACED) -> None:
        """Leave the list of the files that a change has replaced."""
        key = f"{JOURNALS}/{self._folder}/{time.time():.6f}-{os.urandom(4).hex()}-{kind}"
        closed = Change(change.added, change.removed, dict.fromkeys(change.records, ""))
        self._lake.storage.write(key, msgspec.json.encode(closed))

    def recover(self) -> None:
        """Finish or undo the change that a killed writer left."""
        if not (change := read_entry(self._lake, self._open_key)):
            return
        if self._has_begun(change):
            self._apply(change if change.redeclare else self._as_cataloged(change))
        else:
            self._lake.storage.delete(_own_files(change.added) - _own_files(change.removed))
            self._lake.storage.delete([self._open_key])

    def delete_expired(self) -> None:
        for key in entry_keys(self._lake, self._folder, closed_only=True):
            closed_at = datetime.fromtimestamp(float(Path(key).name.partition("-")[0]), UTC)
            change = read_entry(self._lake, key) or Change([], [], {})
            tables = {partition.table for partition in (*change.added, *change.removed)}
            if any(kept_until(self._lake, each, closed_at) > datetime.now(UTC) for each in tables):
                return  # The other entries are younger.
            self.delete_replaced(key)

    def delete_replaced(self, key: str) -> None:
        """Delete a closed entry and its files, except any that were committed again."""
        if change := read_entry(self._lake, key):
            needed = _own_files(self._recorded(change.records))
            self._lake.storage.delete(_own_files(change.removed) - needed)
            self._lake.storage.delete([key])

    def _make(self, change: Change, uploads: Iterable[tuple[Path, str]] = ()) -> None:
        if not change.records:
            return
        try:
            self._lake.storage.write(self._open_key, msgspec.json.encode(change))
            self._lake.storage.publish(uploads)
            self._apply(change)
        except CatalogError:
            with suppress(CatalogError):  # If this fails too, the next writer does it.
                self.recover()
            raise

    def _apply(self, change: Change) -> None:
        """Every step can be repeated."""
        storage = self._lake.storage
        standing = {partition.identity for partition in change.added}
        # The partition that makes a commit visible is registered last, so it goes first.
        gone = [p for p in reversed(change.removed) if p.identity not in standing]
        self._lake.catalog.register(change.added, redeclare=change.redeclare, removing=gone)
        storage.write_all({key: text.encode() for key, text in change.records.items() if text})
        storage.delete(key for key, text in change.records.items() if not text)
        if change.removed or len(change.records) > 1:  # `settled_partitions` needs the latter.
            self.close_entry(change, _REPLACED if change.added else _REMOVED)
        storage.delete([self._open_key])

    def _as_cataloged(self, change: Change) -> Change:
        """A table may have gained columns since the change was prepared."""
        catalog, tables = self._lake.catalog, {partition.table for partition in change.added}
        now = {table: catalog.find_table(table.database, table.name) or table for table in tables}
        return msgspec.structs.replace(change, added=[p.under(now[p.table]) for p in change.added])

    def _has_begun(self, change: Change) -> bool:
        """Whether the catalog or a record shows some of it. All of its files are then in place."""
        new = set(map(_version, change.added)) - set(map(_version, change.removed))
        shown = map(_version, self._in_force(change.records, change.added))
        return not change.added or not new.isdisjoint(shown)

    def _in_force(self, keys: Iterable[str], like: Sequence[Partition]) -> list[Partition]:
        """What these records name, and what the catalog has in the place of these partitions."""
        by_table: dict[Table, list[Partition]] = {}
        for partition in like:
            by_table.setdefault(partition.table, []).append(partition)
        registered = (
            found
            for table, partitions in by_table.items()
            for found in self._lake.catalog.get(table, (p.values for p in partitions))
        )
        return _distinct([*self._recorded(keys), *registered])

    def _recorded(self, keys: Iterable[str]) -> Iterator[Partition]:
        for key in keys:
            if record := Commit.find(self._lake.storage, key):
                yield from record.partitions


@contextmanager
def open_journal(lake: Lake, folder: str) -> Iterator[Journal]:
    """Take the lock on a table's folder, or a publisher's folder of manifests, and tidy it."""
    with lake.write_lock(_lock_name(folder)):
        journal = Journal(lake, folder)
        journal.recover()
        journal.delete_expired()
        yield journal


def finish(lake: Lake, folder: str) -> None:
    """Do what the folder's next writer would do first."""
    if entry_keys(lake, folder):
        with open_journal(lake, folder):
            pass


def finish_all(lake: Lake) -> None:
    """Finish every change and every removal, and delete the files whose time is up."""
    for folder in sorted(set(map(folder_of_entry, entry_keys(lake)))):
        finish(lake, folder)
        if any(key.endswith(_REMOVED) for key in entry_keys(lake, folder)):
            erase(lake, folder)


def erase(lake: Lake, folder: str) -> None:
    """Delete all that was replaced or removed there, once the running queries have ended."""
    finish(lake, folder)
    if not (keys := entry_keys(lake, folder, closed_only=True)):
        return
    # A query may need the journal's lock, so this waits without it.
    if not lake.wait_for_queries():
        logging.getLogger(__name__).warning(
            f"note: a long query is still running, so the old files of {folder} are kept for a "
            "day. `civiclake catalog rebuild --apply` deletes them once it has ended."
        )
        return
    with open_journal(lake, folder) as journal:
        for key in keys:
            journal.delete_replaced(key)


def settled_partitions(lake: Lake, table: Table, filters: Filters | None = None) -> list[Partition]:
    """A table's partitions, without any half of a change.

    Glue has no transactions, so the changes that were open while it was read are undone here.
    """
    if lake.catalog.has_transactions:
        return lake.catalog.partitions(table, filters)
    closed = set(entry_keys(lake, table.location, closed_only=True))
    found = {p.values: p for p in lake.catalog.partitions(table, filters)}
    for key in sorted(set(entry_keys(lake, table.location)) - closed, reverse=True):
        if not (change := read_entry(lake, key)):  # It has been closed since the listing.
            return settled_partitions(lake, table, filters)
        added = {partition.identity for partition in change.added}
        found = {values: p for values, p in found.items() if p.identity not in added}
        found |= {p.values: p.under(table) for p in change.removed if str(p.table) == str(table)}
    return [found[values] for values in sorted(found) if allows(filters or {}, table, values)]


def is_abandoned(lake: Lake, key: str) -> bool:
    """Whether this is an open entry that nobody is working on."""
    if not key.endswith(_OPEN_ENTRY):
        return False
    with lake.lock(_lock_name(folder_of_entry(key))):
        return lake.storage.size(key) is not None


def entry_keys(lake: Lake, folder: str = "", *, closed_only: bool = False) -> list[str]:
    """Oldest first. An open entry sorts after the closed ones."""
    keys = sorted(file.key for file in lake.storage.list(f"{JOURNALS}/{folder}".rstrip("/")))
    return [key for key in keys if not (closed_only and key.endswith(_OPEN_ENTRY))]


def read_entry(lake: Lake, key: str) -> Change | None:
    try:
        return read_record(lake.storage, key, Change, JOURNAL_FORMAT)
    except MissingFileError:
        return None
    except ValueError as error:
        raise CatalogError(
            f"The journal entry {lake.storage.uri(key)} is damaged: {error}. Delete it, and run "
            "`civiclake catalog check`."
        ) from error


def folder_of(key: str) -> str:
    """The table's folder that holds a file, which is also the folder of a record's journal."""
    return "/".join(key.split("/")[:3])


def folder_of_entry(key: str) -> str:
    return folder_of(key.removeprefix(f"{JOURNALS}/"))


def _lock_name(folder: str) -> str:
    return f"{JOURNALS}/{folder}"


def _version(partition: Partition) -> tuple[object, ...]:
    return partition.location, partition.files, *sorted(partition.parameters.items())


def _distinct(partitions: Iterable[Partition]) -> list[Partition]:
    return list({_version(partition): partition for partition in partitions}.values())


def _own_files(partitions: Iterable[Partition]) -> set[str]:
    """Files that another tool wrote are never deleted."""
    return {key for partition in partitions if not partition.adopted for key in partition.file_keys}
