"""What the catalog holds, beside what the lake's commit records say that it should."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from catalog_layout.commits.markers import markers_by_folder
from catalog_layout.commits.record import Commit
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage


class CommitLog(NamedTuple):
    """Some tables, and where their commit records are: by default, in the tables' own folders."""

    tables: Sequence[Table]
    folder: str | None = None
    """A folder that holds nothing but their records."""
    kind: type[Commit] = Commit

    def records(self, storage: Storage) -> Iterator[tuple[str, bool]]:
        """Each record's key, and whether a later one replaces it."""
        if self.folder:
            yield from sorted((file.key, False) for file in storage.list(self.folder))
            return
        for table in self.tables:
            for markers in markers_by_folder(storage.list(table.location)).values():
                yield from ((each.key, number < max(markers)) for number, each in markers.items())


class CommitSummary(NamedTuple):
    """A commit record without its payload, which is large."""

    key: str
    digest: str
    partitions: list[Partition]


class Inventory:
    """A commit log's tables, in the catalog and in storage.

    It looks in the reverse of a writer's order, so that a write under way seems to lack nothing.
    """

    def __init__(self, lake: Lake, log: CommitLog) -> None:
        catalog, storage = lake.catalog, lake.storage
        self.declared = {str(table): table for table in log.tables}
        found = (catalog.find_table(table.database, table.name) for table in log.tables)
        self.catalogued = {str(table): table for table in found if table}
        partitions = (p for table in self.catalogued.values() for p in catalog.partitions(table))
        self.registered = {partition.identity: partition for partition in partitions}

        self.in_force: list[CommitSummary] = []
        self.retired: list[Partition] = []
        """Those that were replaced or withdrawn, and whose files may still be there."""
        self.damaged: list[str] = []
        for key, is_replaced in log.records(storage):
            try:
                commit = log.kind.read(storage, key)
            except MissingFileError:  # Clean-up has removed it since the listing.
                continue
            except ValueError as error:
                self.damaged.append(f"{storage.uri(key)} is damaged: {error}")
                continue
            if is_replaced or not commit.partitions or commit.status == "withdrawn":
                self.retired += commit.partitions
            else:
                self.in_force.append(CommitSummary(key, commit.digest, commit.partitions))
        self.committed = {p.identity: p for each in self.in_force for p in each.partitions}

        self.files = {file.key: file for t in log.tables for file in storage.list(t.location)}


def committed_tables(lake: Lake, folder: str) -> list[Table]:
    """The tables under a folder, as their latest markers declare them."""
    tables: dict[str, Table] = {}
    for markers in markers_by_folder(lake.storage.list(folder)).values():
        with suppress(MissingFileError, ValueError):
            latest = Commit.read(lake.storage, markers[max(markers)].key)
            tables |= {str(partition.table): partition.table for partition in latest.partitions}
    return list(tables.values())


def orphaned_tables(lake: Lake, logs: Sequence[CommitLog]) -> list[Table]:
    declared = {str(table) for log in logs for table in log.tables}
    return [table for table in lake.catalog.tables() if str(table) not in declared]
