"""Each of the market's tables is declared once, in `<folder>/<name>.sql`, and read by its name.

A TOML header gives its grain and columns, as a model's does, and its `kind`:

    stored   computed once for each run, and kept in the lake outside the catalog
    view     `hospital.<name>`, computed from those by each query
    mart     a view that is also a catalogued table, and a Dagster asset

With `basket = true` it reads only a basket's codes. A file without a header is a step on the way.
Views, commands and marts all build their queries here.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
import tomli

from catalog_layout.query.scans import PathsSql, scan_sql
from catalog_layout.schema.partitions import Partition
from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models.declarations import TRIBUTARY

FOLDER = Path(__file__).parent
MAIN_MART = "price_comparison"
"""The marts are committed together, beside this one's files."""

Source = str | Callable[[], str]
"""A query that stands in for a table, and reads no other. A function is called only if needed."""
Sources = dict[str, Source]

_INPUT = re.compile(r"\b(?:FROM|JOIN) (\w+)\b(?![.(])")
_COMMENT = re.compile(r"(?m)^\s*--.*\n")


class MarketTable(msgspec.Struct, frozen=True, eq=False, dict=True):
    name: str
    header_text: str
    sql: str

    @cached_property
    def header(self) -> dict[str, Any]:
        return tomli.loads(self.header_text)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(map(self._column, self.header["columns"]))

    @property
    def query(self) -> str:
        """The declared columns. The SQL may select more, for the tables that read it."""
        selected = (f'"{column.name}"::{column.type} AS "{column.name}"' for column in self.columns)
        return f"SELECT {', '.join(selected)} FROM {self.name}"

    def scan(self, keys: Sequence[str], paths_sql: PathsSql) -> str:
        """The query that reads these files of a stored table."""
        places = (key.rpartition("/") for key in keys)
        files = (Partition(self.mart, (), folder, (name,)) for folder, _, name in places)
        return scan_sql(self.mart, files, paths_sql)

    @cached_property
    def mart(self) -> Table:
        """The schema of its files. Only a mart's is in the catalog."""
        grain = self.header["grain"]
        return Table(TRIBUTARY, "result-clean", f"mart_{self.name}", self.columns, (), grain)

    def _column(self, name: str) -> Column:
        """A column reads `TYPE: description`, or names the table that it is carried from."""
        source, described, description = self.header["columns"][name].partition(": ")
        return Column(name, source, description) if described else tables()[source]._column(name)


@cache
def tables() -> dict[str, MarketTable]:
    return {path.stem: _read(path) for path in sorted(FOLDER.glob("*/*.sql"))}


def views() -> list[MarketTable]:
    return [table for table in tables().values() if table.header.get("kind") in ("view", "mart")]


def marts() -> list[MarketTable]:
    return [table for table in views() if table.header["kind"] == "mart"]


def chain(sql: str, sources: Mapping[str, Source], existing: Collection[str] = ()) -> str:
    """`sql` as a whole query, after all that it reads but the tables that are `existing`."""
    needed: dict[str, str] = {}

    def add_inputs(query: str) -> None:
        for name in _INPUT.findall(query):
            if name in needed or name in existing:
                continue
            if source := sources.get(name):
                needed[name] = source() if callable(source) else source
            elif table := tables().get(name):
                add_inputs(table.sql)
                needed[name] = table.sql

    add_inputs(sql)
    # Left to itself DuckDB stores a table that is read twice, before any filter can reach it.
    named = ",\n".join(f"{name} AS NOT MATERIALIZED ({query})" for name, query in needed.items())
    return f"WITH {named}\n{sql}" if needed else sql


def fingerprint(*parts: str) -> str:
    """A digest of these texts, and of the SQL of every table that they read."""
    return hashlib.sha256("\n".join(chain(part, {}) for part in parts).encode()).hexdigest()


def _read(path: Path) -> MarketTable:
    header, _, sql = path.read_text("utf-8").rpartition("*/")
    return MarketTable(path.stem, header.removeprefix("/*"), _COMMENT.sub("", sql))
