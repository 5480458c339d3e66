"""A DuckDB database in which the market's tables are computed."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from catalog_layout.engine import cause, connect, literal
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for, scan_sql
from catalog_layout.schema.field_ids import copy_options
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.market.tables.declarations import Inputs, MarketTable, chain
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.runs.catalog import Run

# Each thread needs a share of the memory limit, so more of them would run out.
MAX_THREADS = 4

ResultRow = dict[str, Any]


class Workspace:
    """Each query is given its inputs, so none depends on what ran before it."""

    def __init__(self, lake: Lake, until_closed: ExitStack) -> None:
        self.lake = lake
        self._until_closed = until_closed
        self._numbers = itertools.count()

    @cached_property
    def scratch(self) -> Path:
        return self._until_closed.enter_context(self.lake.scratch())

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Opened when it is first needed, which takes as long as several small queries."""
        threads = min(MAX_THREADS, os.cpu_count() or 1)
        # Keeping the order of a thousand files' rows would add half to the time of reading them.
        opened = connect(
            self.scratch, self.lake.memory_limit, threads, preserve_insertion_order="false"
        )
        return self._until_closed.enter_context(opened)

    @cached_property
    def paths(self) -> PathsSql:
        return paths_for(self.lake, self.connection)

    @cached_property
    def gigabytes(self) -> float:
        """The memory limit, from which the size of each piece of work follows."""
        limit = "SELECT parse_formatted_bytes(current_setting('memory_limit')) / 1e9"
        return float(self.values(limit, {})[0])

    def run(self, sql: str, inputs: Inputs) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(chain(sql, inputs))

    def records(self, sql: str, inputs: Inputs) -> list[ResultRow]:
        result = self.run(sql, inputs)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def values(self, sql: str, inputs: Inputs) -> list[Any]:
        """The first column of a query."""
        return [row[0] for row in self.run(sql, inputs).fetchall()]

    def keep(self, sql: str, parts: Inputs | Iterable[Inputs]) -> str:
        """Compute a query now, and give the input that reads its rows.

        With several sets of inputs it is computed for each in turn, which takes less memory.
        """
        name = f"kept_{next(self._numbers)}"
        statement = f"CREATE TABLE {name} AS"
        for inputs in [parts] if isinstance(parts, Mapping) else parts:
            self.connection.execute(f"{statement} {chain(sql, inputs)}")
            statement = f"INSERT INTO {name}"
        return f"FROM {name}"

    def release(self, kept: str) -> None:
        """Free the memory of what `keep` gave."""
        self.connection.execute(f"DROP TABLE {kept.removeprefix('FROM ')}")

    def save(self, table: MarketTable, query: str, row_group_rows: int) -> tuple[Path, int]:
        """Write a whole query's rows to a Parquet file in scratch. Gives their number too."""
        path = self.scratch / f"part-{next(self._numbers)}.parquet"
        # Writing is most of a refresh. Rows that are clustered by code need no Bloom filter.
        quick = "COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"
        options = f"{copy_options(table.table)}, {quick}, ROW_GROUP_SIZE {row_group_rows}"
        copied = self.connection.execute(f"COPY ({query}) TO {literal(str(path))} ({options})")
        return path, copied.fetchall()[0][0]


@contextmanager
def open_workspace(lake: Lake) -> Iterator[Workspace]:
    with ExitStack() as until_closed:
        try:
            yield Workspace(lake, until_closed)
        except duckdb.OutOfMemoryException as error:
            raise HospitalError(
                f"The prices could not be computed within memory_limit. {cause(error)}"
            ) from error
        except (duckdb.IOException, duckdb.InvalidInputException, MissingFileError) as error:
            why = cause(error) if isinstance(error, duckdb.Error) else str(error)
            advice = " `civiclake hospital market` writes it again." if "/market_" in why else ""
            raise HospitalError(f"The prices could not be computed. {why}{advice}") from error


def model_inputs(runs: Sequence[Run], paths_sql: PathsSql) -> Inputs:
    def scan(model: Model) -> str:
        return scan_sql(model.table, (run.partition(model) for run in runs), paths_sql)

    return {name: partial(scan, model) for name, model in models().items()}


def rows_sql(rows: Sequence[object], types: Mapping[str, str]) -> str:
    """A query for these dicts or Structs, which have a field for each column of `types`."""
    content, shape = (literal(msgspec.json.encode(value).decode()) for value in (rows, [types]))
    return f"SELECT unnest(from_json({content}, {shape}), max_depth := 2)"
