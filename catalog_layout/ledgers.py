"""What should be in the catalog, according to the lake's own files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from catalog_layout.lake import Lake
from catalog_layout.partitions import Partition
from catalog_layout.tables import Table


@dataclass(frozen=True)
class Ledger:
    """Declared tables, and where their writer records what it has committed.

    `committed` is for a writer that keeps its own manifests. It yields each commit's partitions
    in the order of their registration. Without it, the markers that `write` leaves are read.
    """

    tables: Sequence[Table]
    committed: Callable[[Lake], Iterable[Sequence[Partition]]] | None = None
