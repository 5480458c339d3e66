"""How assets reach the lake."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dagster_duckdb import DuckDBResource

from catalog_layout.commits.ledgers import Ledger
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions
from catalog_layout.reader import Reader, open_reader


@dataclass(frozen=True)
class LakeResource:
    """Each is called when a run or a tick needs it, so loading the graph opens no store."""

    open: Callable[[], Lake]
    additions: Callable[[], Additions]
    ledgers: Callable[[Lake], Sequence[Ledger]]

    @contextmanager
    def reader(self, duckdb: DuckDBResource) -> Iterator[Reader]:
        with (
            self.open() as lake,
            duckdb.get_connection() as connection,
            open_reader(lake, self.additions(), connection) as reader,
        ):
            yield reader
