"""A DuckDB database in which the market's tables are computed."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from catalog_layout.engine import cause, connect, literal
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for, scan_sql
from catalog_layout.schema.field_ids import copy_options
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.tables.declarations import MarketTable, Source, Sources, chain
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.runs.catalog import Run

# For DuckDB's buffers, which spill to scratch beyond it. Medians and windows cannot always spill,
# so a statement that runs out is tried again under the next limit.
MEMORY_LIMITS = ("640MB", "2GB", "8GB")
# Each thread needs a share of that limit, so more of them would run out.
MAX_THREADS = 4

PLAN_LABEL = dict.fromkeys(("payer_name", "plan_name", "payer", "plan_class"), "VARCHAR")

ResultRow = dict[str, Any]


class Workspace:
    """A query names tables. Each is read if it is kept, and else computed along with the query."""

    def __init__(self, lake: Lake, until_closed: ExitStack) -> None:
        self.lake = lake
        self._until_closed = until_closed
        self._sources: Sources = {}
        self._kept: set[str] = set()
        self._higher_limits = list(MEMORY_LIMITS[1:])

    @cached_property
    def scratch(self) -> Path:
        return self._until_closed.enter_context(self.lake.scratch())

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Opened when it is first needed, which takes as long as several small queries."""
        threads = min(MAX_THREADS, os.cpu_count() or 1)
        opened = connect(self.scratch, MEMORY_LIMITS[0], threads, parquet_metadata_cache="true")
        return self._until_closed.enter_context(opened)

    @cached_property
    def paths(self) -> PathsSql:
        return paths_for(self.lake, self.connection)

    def clear(self) -> None:
        """Drop every table and source, so that the next job has all of the memory."""
        self.forget(*self._kept, *self._sources)
        # A low limit evicts what DuckDB has cached of the files that were read.
        self._execute("SET memory_limit = '32MB'")
        self._higher_limits = list(MEMORY_LIMITS[1:])
        self._execute(f"SET memory_limit = '{MEMORY_LIMITS[0]}'")

    def use(self, sources: Mapping[str, Source]) -> None:
        """From now on these queries stand in for the tables of the same names."""
        self.forget(*sources)
        self._sources |= sources

    def read(self, runs: Sequence[Run]) -> None:
        """From now on the models are those of these runs."""
        self.use(model_sources(runs, self.paths))

    def keep(self, name: str, sql: str | None = None) -> None:
        """Compute a table now, for all that read it later.

        Without `sql` it is computed by its own SQL file. `sql` may read the table that it replaces.
        """
        if sql is None:
            self.forget(name)
        self._execute(f"CREATE OR REPLACE TABLE {name} AS {self.chain(sql or f'FROM {name}')}")
        self._kept.add(name)

    def keep_in_parts(
        self, name: str, parts: Iterable[Mapping[str, Source]], order: str = ""
    ) -> None:
        """Compute a table from each of these sets of sources in turn, which takes less memory."""
        self.forget(name)
        statement = f"CREATE OR REPLACE TABLE {name} AS"
        for sources in parts:
            self.use(sources)
            self._execute(f"{statement} {self.chain(f'FROM {name} {order}')}")
            statement = f"INSERT INTO {name}"
        self._kept.add(name)

    def forget(self, *names: str) -> None:
        """From now on these tables are computed by their own SQL again."""
        for name in names:
            self._sources.pop(name, None)
            if name in self._kept:
                self._kept.remove(name)
                self._execute(f"DROP TABLE {name}")

    def chain(self, sql: str) -> str:
        return chain(sql, self._sources, self._kept)

    def records(self, sql: str) -> list[ResultRow]:
        rows = self._execute(self.chain(sql))
        names = [column[0] for column in self.connection.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def values(self, sql: str) -> list[Any]:
        """The first column of a query."""
        return [row[0] for row in self._execute(self.chain(sql))]

    def save(self, table: MarketTable, path: Path, row_group_rows: int, order: str = "") -> int:
        """Write a table's rows to a Parquet file. Returns their number."""
        # Writing is most of a refresh. Rows that are clustered by code need no Bloom filter.
        quick = "COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"
        options = f"{copy_options(table.mart)}, {quick}, ROW_GROUP_SIZE {row_group_rows}"
        copy = f"COPY ({self.chain(f'{table.query} {order}')}) TO {literal(str(path))} ({options})"
        return int(self._execute(copy)[0][0])

    def code_ranges(self, paths: str, rows: int) -> Iterator[str]:
        """Conditions that divide files, each sorted by code, into parts of about so many rows."""
        row_groups = self.records(
            "SELECT stats_min_value AS first_key, row_group_num_rows AS rows "
            f"FROM parquet_metadata({paths}) "
            "WHERE path_in_schema = 'code_key' AND first_key IS NOT NULL ORDER BY first_key"
        )
        start, taken = "", 0
        for group in row_groups:
            if taken >= rows and group["first_key"] != start:
                yield f"code_key >= {literal(start)} AND code_key < {literal(group['first_key'])}"
                start, taken = group["first_key"], 0
            taken += group["rows"]
        yield f"code_key >= {literal(start)}"

    def plan_labels(self, rules: PlanRules, table: str) -> str:
        """The source of `plan_label`: each payer and plan that a table names, classified."""
        names = self.records(f"SELECT DISTINCT payer_name, plan_name FROM {table}")
        rows = [
            row | rules.classify(row["payer_name"], row["plan_name"])._asdict() for row in names
        ]
        return rows_sql(rows, PLAN_LABEL)

    def _execute(self, statement: str) -> list[tuple[Any, ...]]:
        while self._higher_limits:
            try:
                return self.connection.execute(statement).fetchall()
            except duckdb.OutOfMemoryException:
                self.connection.execute(f"SET memory_limit = '{self._higher_limits.pop(0)}'")
        return self.connection.execute(statement).fetchall()


@contextmanager
def open_workspace(lake: Lake) -> Iterator[Workspace]:
    with ExitStack() as until_closed:
        try:
            yield Workspace(lake, until_closed)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise HospitalError(f"The prices could not be computed. {cause(error)}") from error


def model_sources(runs: Sequence[Run], paths_sql: PathsSql) -> Sources:
    def scan(model: Model) -> str:
        return scan_sql(model.table, (run.partition(model) for run in runs), paths_sql)

    return {name: partial(scan, model) for name, model in models().items()}


def rows_sql(rows: Sequence[object], types: Mapping[str, str]) -> str:
    """A query for these dicts or Structs, which have a field for each column of `types`."""
    content, shape = (literal(msgspec.json.encode(value).decode()) for value in (rows, [types]))
    return f"SELECT unnest(from_json({content}, {shape}), max_depth := 2)"
