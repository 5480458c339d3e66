"""SQL over the lake: DuckDB, reading the partitions that the catalog resolves for each query."""

import difflib
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import duckdb

from catalog_layout.engine import SETTINGS, connect
from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.query.scans import paths_for
from catalog_layout.query.uses import Name, Parameters
from catalog_layout.query.views import Additions, Relations

if TYPE_CHECKING:
    import polars


# DuckDB's own SHOW TABLES looks in the current schema alone, where the lake has nothing.
SHOW_TABLES = re.compile(r"\s*show\s+tables[\s;]*", re.IGNORECASE)
_QUALIFIED_TABLES = (
    "SELECT table_schema || '.' || table_name AS name FROM information_schema.tables ORDER BY name"
)


class Reader:
    def __init__(
        self, lake: Lake, additions: Additions, connection: duckdb.DuckDBPyConnection
    ) -> None:
        self.connection = connection
        self._lake = lake
        self._additions = additions
        self._paths_sql = paths_for(lake, connection)
        self._defined: list[Name] = []

    def query(self, sql: str, parameters: Parameters | None = None) -> duckdb.DuckDBPyConnection:
        """Run SQL, binding `?` or `$name`. Fetch the result before the next query."""
        with self._prepared(sql, parameters) as statement:
            if not self.connection.execute(statement, parameters):
                raise QueryError("The query is empty.")
        return self.connection

    def frame(self, sql: str, parameters: Parameters | None = None) -> "polars.DataFrame":
        """The whole result of a SELECT."""
        with self.result(sql, parameters) as result:
            return result.pl()

    @contextmanager
    def result(
        self, sql: str, parameters: Parameters | None = None
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """The last statement's result, which is computed as it is read within the block."""
        with self._prepared(sql, parameters) as statement:
            if not self.connection.extract_statements(statement):
                raise QueryError("The query is empty.")
            result = self.connection.sql(statement, params=parameters)
            yield (
                self.connection.sql("SELECT true AS Success LIMIT 0") if result is None else result
            )

    def forget_views(self) -> None:
        """A view holds only what one query needed, and must not answer another."""
        while self._defined:
            schema, table = self._defined.pop()
            self.connection.execute(f'DROP VIEW IF EXISTS "{schema}"."{table}"')

    @contextmanager
    def _prepared(self, sql: str, parameters: Parameters | None) -> Iterator[str]:
        statement = _QUALIFIED_TABLES if SHOW_TABLES.fullmatch(sql) else sql
        relations = Relations(self._lake, self._additions)
        try:
            with self._lake.reading():
                self.forget_views()
                used = relations.used_by(self.connection, statement, parameters or ())
                self._defined = relations.define(self.connection, used, self._paths_sql)
                yield statement
        except duckdb.Error as error:
            raise QueryError(_explained(error, relations)) from error


@contextmanager
def open_reader(
    lake: Lake,
    additions: Additions = (),
    connection: duckdb.DuckDBPyConnection | None = None,
) -> Iterator[Reader]:
    """Read on an in-memory connection: the one given, or a new one that spills to scratch."""
    with ExitStack() as stack:
        if connection is None:
            scratch = stack.enter_context(lake.scratch())
            connection = stack.enter_context(connect(scratch, lake.memory_limit))
        for setting, value in {**SETTINGS, "enable_progress_bar": "false"}.items():
            connection.execute(f"SET {setting} = {value}")
        reader = Reader(lake, additions, connection)
        yield reader
        reader.forget_views()


def _explained(error: duckdb.Error, relations: Relations) -> str:
    """DuckDB's suggestions for a missing table know only the views of this query."""
    missing = re.search(r'Table with name "?(?:\w+\.)*(\w+)"? does not exist', str(error))
    if not missing:
        return str(error)
    close = difflib.get_close_matches(missing[1].lower(), {n.table for n in relations.names}, 1)
    guesses = [".".join(name) for name in relations.names if name.table in close]
    hint = f"Did you mean {' or '.join(guesses)}?" if guesses else "SHOW TABLES lists them all."
    return f"There is no table {missing[1]} where the query looks for it. {hint}"
