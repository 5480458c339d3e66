"""What the catalog holds, beside what the lake's commit records say that it should."""

from collections.abc import Sequence
from typing import NamedTuple

from catalog_layout.commits.journal import entry_keys, read_entry
from catalog_layout.commits.record import Commit
from catalog_layout.commits.versions import record_keys
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Table


class CommitLog(NamedTuple):
    """Some tables, and where their commit records are: by default, in the tables' own folders."""

    tables: Sequence[Table]
    folder: str | None = None
    """A folder that holds nothing but their records."""
    kind: type[Commit] = Commit

    @property
    def folders(self) -> list[str]:
        return [self.folder] if self.folder else [table.location for table in self.tables]


class CommitSummary(NamedTuple):
    """A commit record without its payload, which is large."""

    key: str
    digest: str
    partitions: list[Partition]


class Inventory:
    """A commit log's tables, in the catalog and in storage.

    It looks in an order in which a write under way seems to lack nothing.
    """

    def __init__(self, lake: Lake, log: CommitLog) -> None:
        catalog, storage = lake.catalog, lake.storage
        self.declared = {str(table): table for table in log.tables}
        found = (catalog.find_table(table.database, table.name) for table in log.tables)
        self.cataloged = {str(table): table for table in found if table}
        partitions = (p for table in self.cataloged.values() for p in catalog.partitions(table))
        self.registered = {partition.identity: partition for partition in partitions}

        keys = (key for folder in log.folders for key in entry_keys(lake, folder))
        self.entries = {key: change for key in keys if (change := read_entry(lake, key))}
        self.other_versions = [p for c in self.entries.values() for p in (*c.added, *c.removed)]
        """Partitions whose files may be there although they are not in force."""

        self.in_force: list[CommitSummary] = []
        self.damaged: list[str] = []
        listed = [file for folder in log.folders for file in storage.list(folder)]
        for key in sorted(file.key for file in listed) if log.folder else record_keys(listed):
            try:
                commit = log.kind.read(storage, key)
            except MissingFileError:  # It has been removed since the listing.
                continue
            except ValueError as error:
                self.damaged.append(f"{storage.uri(key)} is damaged: {error}")
                continue
            self.in_force.append(CommitSummary(key, commit.digest, commit.partitions))
            self.other_versions += commit.superseded
        self.committed = {p.identity: p for each in self.in_force for p in each.partitions}

        self.files = {file.key: file for t in log.tables for file in storage.list(t.location)}


def committed_tables(lake: Lake, folder: str) -> list[Table]:
    """The tables under a folder, as their latest commit records declare them."""
    files = {file.key: file for file in lake.storage.list(folder)}
    keys = sorted(record_keys(files.values()), key=lambda key: files[key].modified)
    commits = filter(None, (Commit.find(lake.storage, key) for key in keys))
    return list({str(p.table): p.table for c in commits for p in c.partitions}.values())


def orphaned_tables(lake: Lake, logs: Sequence[CommitLog]) -> list[Table]:
    declared = {str(table) for log in logs for table in log.tables}
    return [table for table in lake.catalog.tables() if str(table) not in declared]
