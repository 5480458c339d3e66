"""How assets reach the lake."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from catalog_layout.commits.inventory import CommitLog
from catalog_layout.lake import Lake
from catalog_layout.query.views import Additions
from catalog_layout.reader import Reader, open_reader

WRITES_TO_LAKE = {"civiclake/writes_to_lake": ""}
"""The tag of an asset that registers partitions. The warehouse depends on each."""


class LakeResource(dg.ConfigurableResource):
    """The lake's files and catalog. Nothing is opened until a run or a tick asks."""

    @abstractmethod
    def open(self) -> Lake: ...

    @abstractmethod
    def additions(self) -> Additions: ...

    @abstractmethod
    def commit_logs(self, lake: Lake) -> Sequence[CommitLog]: ...

    @contextmanager
    def reader(self, duckdb: DuckDBResource) -> Iterator[Reader]:
        with (
            self.open() as lake,
            duckdb.get_connection() as connection,
            open_reader(lake, self.additions(), connection) as reader,
        ):
            yield reader
