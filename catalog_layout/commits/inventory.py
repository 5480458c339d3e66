"""What should be in the catalog, according to the commit records in the lake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from catalog_layout.commits.markers import markers_by_folder
from catalog_layout.commits.record import Commit
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Identity, Partition
from catalog_layout.schema.tables import Table
from catalog_layout.storage.interface import Storage, StoredFile


@dataclass(frozen=True)
class CommitLog:
    """Some tables, and where their commit records are: by default, in the tables' own folders."""

    tables: Sequence[Table]
    folder: str | None = None
    """A folder that holds nothing but their records."""
    kind: type[Commit] = Commit


@dataclass
class Inventory:
    """A commit log's tables in the catalog and in storage, side by side."""

    registered: dict[Identity, Partition] = field(default_factory=dict)
    commits: dict[str, Commit] = field(default_factory=dict)
    """Those in force, by their records' keys."""
    retired: list[Commit] = field(default_factory=list)
    """Those that were replaced or withdrawn, and whose files may still be there."""
    damaged: list[str] = field(default_factory=list)
    files: dict[str, StoredFile] = field(default_factory=dict)
    """Every file under the tables' folders."""

    @property
    def named_files(self) -> set[str]:
        return {key for c in (*self.commits.values(), *self.retired) for key in c.file_keys}


def take_inventory(lake: Lake, log: CommitLog) -> Inventory:
    """Look in the reverse of a writer's order, so that a write under way seems to lack nothing."""
    found = Inventory()
    for table in log.tables:
        if catalogued := lake.catalog.find_table(table.database, table.name):
            found.registered |= {p.identity: p for p in lake.catalog.partitions(catalogued)}
    _read_records(lake.storage, log.kind, _record_keys(lake.storage, log), found)
    for table in log.tables:
        found.files |= {file.key: file for file in lake.storage.list(table.location)}
    return found


def self_declared(lake: Lake, folder: str) -> CommitLog:
    """The tables under a folder whose writer redeclares them, as each was last committed."""
    found = Inventory()
    _read_records(lake.storage, Commit, _marker_keys(lake.storage, folder), found)
    tables = (p.table for commit in found.commits.values() for p in commit.partitions)
    return CommitLog(list({str(table): table for table in tables}.values()))


def _record_keys(storage: Storage, log: CommitLog) -> Iterator[list[str]]:
    """Each list holds records that replace one another, oldest first."""
    if log.folder:
        yield from sorted([file.key] for file in storage.list(log.folder))
    else:
        for table in log.tables:
            yield from _marker_keys(storage, table.location)


def _marker_keys(storage: Storage, folder: str) -> Iterator[list[str]]:
    for markers in markers_by_folder(storage.list(folder)).values():
        yield [marker.key for marker in markers.values()]


def _read_records(
    storage: Storage, kind: type[Commit], histories: Iterator[list[str]], found: Inventory
) -> None:
    for keys in histories:
        for key in keys:
            try:
                commit = kind.read(storage, key)
            except MissingFileError:  # Clean-up has removed it since the listing.
                continue
            except ValueError as error:
                found.damaged.append(f"{storage.uri(key)} is damaged: {error}")
                continue
            if key == keys[-1] and commit.partitions and commit.status != "withdrawn":
                found.commits[key] = commit
            else:
                found.retired.append(commit)
