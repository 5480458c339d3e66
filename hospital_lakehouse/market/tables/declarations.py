"""Each of the market's tables is declared once, in `<folder>/<name>.sql`, and read by its name.

A TOML header gives its grain and columns, as a model's does, and its `kind`:

    stored   computed from one hospital's file alone, and kept as that publisher's partition.
             With `rows_in_catalog = true` its few rows are in the partition's parameters too
    view     `hospital.<name>`, computed by each query
    mart     a view that is also a cataloged table, and a Dagster asset

Any other file is a step on the way. With `computed_once = true`, a query that reads it twice keeps
its rows. Views, commands and marts all build their queries with `chain`.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec
import tomli

from catalog_layout.schema.tables import Column, Table
from hospital_lakehouse.models.declarations import PARTITION_KEYS, TRIBUTARY

FOLDER = Path(__file__).parent

Inputs = Mapping[str, str | Callable[[], str]]
"""What the SQL files leave open: a whole query for a table's name, or an expression for a `$name`.

An input takes the place of a file of the same name. A function is called only if it is needed.
"""

NO_ROWS = "SELECT NULL::VARCHAR AS publisher_id WHERE false"
"""An input that adds nothing to a `UNION ALL BY NAME`."""

_TABLE = re.compile(r"\b(?:FROM|JOIN) (\w+)\b(?![.(])")
_PARAMETER = re.compile(r"\$[a-z_]+")
_COMMENT = re.compile(r"(?m)^\s*--.*\n")


class MarketTable(msgspec.Struct, frozen=True, eq=False, dict=True):
    name: str
    header_text: str
    sql: str

    @cached_property
    def header(self) -> dict[str, Any]:
        return tomli.loads(self.header_text)

    @property
    def kind(self) -> str | None:
        return self.header.get("kind")

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The header lists them, or names a table that has the same."""
        listed = self.header["columns"]
        if isinstance(listed, str):
            return tables()[listed].columns
        return tuple(map(self._column, listed))

    @property
    def is_by_code(self) -> bool:
        return "code_key" in (column.name for column in self.columns)

    @property
    def query(self) -> str:
        """The declared columns. The SQL may select more, for the tables that read it."""
        selected = (f'"{c.name}"::{c.type} AS "{c.name}"' for c in self.table.all_columns)
        return f"SELECT {', '.join(selected)} FROM {self.name}"

    @cached_property
    def table(self) -> Table:
        """What the catalog has of a stored table or a mart."""
        is_stored = self.kind == "stored"
        folder = f"market_{self.name}" if is_stored else f"mart_{self.name}"
        keys = PARTITION_KEYS[:1] if is_stored else ()
        return Table(TRIBUTARY, "result-clean", folder, self.columns, keys, self.header["grain"])

    def _column(self, name: str) -> Column:
        """A column reads `TYPE: description`, or names the table that it is carried from."""
        source, described, description = self.header["columns"][name].partition(": ")
        return Column(name, source, description) if described else tables()[source]._column(name)


@cache
def tables() -> dict[str, MarketTable]:
    return {path.stem: _read(path) for path in sorted(FOLDER.glob("*/*.sql"))}


def of_kind(*kinds: str) -> list[MarketTable]:
    return [table for table in tables().values() if table.kind in kinds]


def chain(sql: str, inputs: Inputs) -> str:
    """`sql` as a whole query, after all the tables that it reads."""
    steps: dict[str, str] = {}

    def given(name: str) -> str:
        value = inputs[name]
        return value() if callable(value) else value

    def add_steps(query: str) -> None:
        for name in _TABLE.findall(query):
            if name in steps:
                continue
            # Left to itself DuckDB stores a table that is read twice, before a filter can reach it.
            if name in inputs:
                steps[name] = f"NOT MATERIALIZED ({given(name)})"
            elif table := tables().get(name):
                add_steps(table.sql)
                filled = _PARAMETER.sub(lambda found: f"({given(found[0])})", table.sql)
                how = "" if table.header.get("computed_once") else "NOT MATERIALIZED"
                steps[name] = f"{how} ({filled})"

    add_steps(sql)
    named = ",\n".join(f"{name} AS {step}" for name, step in steps.items())
    return f"WITH {named}\n{sql}" if steps else sql


@cache
def names_read(name: str) -> frozenset[str]:
    """A table's name, with every table and parameter that it reads, at any remove."""
    sql = tables()[name].sql if name in tables() else ""
    direct = {*_TABLE.findall(sql), *_PARAMETER.findall(sql)} - {name}
    return frozenset({name}).union(*map(names_read, direct))


def _read(path: Path) -> MarketTable:
    header, _, sql = path.read_text("utf-8").rpartition("*/")
    return MarketTable(path.stem, header.removeprefix("/*"), _COMMENT.sub("", sql))
