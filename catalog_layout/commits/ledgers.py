"""What should be in the catalog, according to the lake's own files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from catalog_layout.commits.markers import histories
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition, Values
from catalog_layout.schema.tables import Table


@dataclass(frozen=True)
class Ledger:
    """Declared tables, and where their writer records what it has committed.

    `committed` is for a writer that keeps its own manifests. It yields each commit's partitions
    in the order of their registration. Without it, the markers that `write` leaves are read.
    """

    tables: Sequence[Table]
    committed: Callable[[Lake], Iterable[Sequence[Partition]]] | None = None


@dataclass
class Survey:
    """One ledger's tables in the catalog and in storage, side by side."""

    registered: dict[tuple[str, Values], Partition] = field(default_factory=dict)
    commits: list[Sequence[Partition]] = field(default_factory=list)
    replaced: list[Partition] = field(default_factory=list)
    modified: dict[str, float] = field(default_factory=dict)
    """Every file under the tables' folders, and when it was written."""


def survey(lake: Lake, ledger: Ledger) -> Survey:
    """Look in the reverse of a writer's order, so that a write under way seems to lack nothing."""
    found = Survey()
    for table in ledger.tables:
        if catalogued := lake.catalog.find_table(table.database, table.name):
            found.registered |= {identity(p): p for p in lake.catalog.partitions(catalogued)}
    if ledger.committed:
        found.commits += ledger.committed(lake)
    else:
        for table in ledger.tables:
            for *earlier, latest in histories(lake.storage, table.location):
                found.commits.append([latest])
                found.replaced += earlier
    for table in ledger.tables:
        found.modified |= {file.key: file.modified for file in lake.storage.list(table.location)}
    return found


def identity(partition: Partition) -> tuple[str, Values]:
    return str(partition.table), partition.values


def self_declared(lake: Lake, tributary: str) -> Ledger:
    """The tables of a tributary whose writer redeclares them, as each was last committed."""
    return Ledger([versions[-1].table for versions in histories(lake.storage, tributary)])
