"""A DuckDB database in which the market's steps run over chosen runs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from catalog_layout.engine import connect, literal, paths_literal
from catalog_layout.lake import Lake
from catalog_layout.query.scans import scan_sql
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.steps import chain
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import Run

# For DuckDB's buffers, which spill to scratch beyond it.
MEMORY_LIMIT = "512MB"
# Each thread needs a share of that limit, so more of them would run out.
MAX_THREADS = 4

Record = dict[str, Any]


@dataclass
class Workspace:
    lake: Lake
    connection: duckdb.DuckDBPyConnection
    scratch: Path
    model_sql: Callable[[str], str] = str
    given: dict[str, str] = field(default_factory=dict)
    """Queries that stand in for steps."""
    _kept: set[str] = field(default_factory=set)

    def read(self, runs: Sequence[Run]) -> None:
        """From now on the models are those of these runs."""
        self.model_sql = partial(self.scan, runs)

    @contextmanager
    def only(self, model: str, condition: str) -> Iterator[None]:
        """For a while, read just some rows of a model, so that costly steps see no others."""
        whole = self.model_sql
        self.model_sql = lambda name: (
            f"FROM ({whole(name)}) WHERE {condition}" if name == model else whole(name)
        )
        try:
            yield
        finally:
            self.model_sql = whole

    def scan(self, runs: Sequence[Run], name: str) -> str:
        model = models()[name]
        return scan_sql(model.table, (run.partition(model) for run in runs), self.paths)

    def paths(self, keys: Iterable[str]) -> str:
        return paths_literal(self.lake.storage.local_paths(keys, self.scratch))

    def keep(self, step: str, sql: str | None = None) -> None:
        """Run a step, or a query in its place, into a table that later steps read."""
        self._kept.discard(step)
        query = self.chain(sql or f"FROM {step}")
        self.connection.execute(f"CREATE OR REPLACE TABLE {step} AS {query}")
        self._kept.add(step)

    def chain(self, sql: str) -> str:
        return chain(sql, self.model_sql, self.given, self._kept)

    def records(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[Record]:
        result = self.connection.execute(self.chain(sql), parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def save(self, sql: str, path: Path, row_group_rows: int) -> int:
        """Write a query's rows to a Parquet file. Returns their number."""
        options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {row_group_rows}"
        copy = f"COPY ({self.chain(sql)}) TO {literal(str(path))} ({options})"
        return int(self.connection.execute(copy).fetchall()[0][0])


@contextmanager
def open_workspace(lake: Lake) -> Iterator[Workspace]:
    with lake.scratch() as scratch:
        try:
            with connect(
                scratch, MEMORY_LIMIT, min(MAX_THREADS, os.cpu_count() or 1)
            ) as connection:
                yield Workspace(lake, connection, scratch)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).partition("\n")[0]
            raise HospitalError(f"The prices could not be worked through. {cause}") from error
