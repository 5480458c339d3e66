"""The lake from Python: what `civiclake.connect()` gives, and what `civiclake sql` runs on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from catalog_layout.query.uses import Parameters
from catalog_layout.reader import SHOW_TABLES, Reader, open_reader
from civiclake.catalog_contents import additions, user_table
from civiclake.home import Home
from civiclake.postgres.raw_views import define_raw_views, raw_table_names
from civiclake.questions import Questions

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from catalog_layout.commits.record import Written

NOTHING_IS_KEPT = (
    "Nothing is kept: what a query creates or changes lasts only for that query. To keep rows, "
    "write them to a file or to a declared table, or define a mart."
)
_CHANGES = {"CREATE", "INSERT", "UPDATE", "DELETE", "ALTER", "DROP", "MERGE_INTO"}


class LakeConnection(Questions):
    """Each call sees the lake and its settings as they are then, and leaves nothing open."""

    def sql(
        self, query: str, parameters: Parameters | None = None, **frames: Any
    ) -> "polars.DataFrame":
        """The result of DuckDB SQL, with a list for its `?` or a dict for its `$name`.

        Each further argument is a frame, which the query reads as a table of that name.
        """
        with self.result(query, parameters, **frames) as result:
            return result.pl()

    def arrow(
        self, query: str, parameters: Parameters | None = None, **frames: Any
    ) -> "pyarrow.Table":
        with self.result(query, parameters, **frames) as result:
            return result.to_arrow_table()

    def pandas(
        self, query: str, parameters: Parameters | None = None, **frames: Any
    ) -> "pandas.DataFrame":
        """Decimals become floats, as pandas computes with those. It must be installed."""
        with self.result(query, parameters, **frames) as result:
            return result.df()

    @contextmanager
    def result(
        self, query: str, parameters: Parameters | None = None, **frames: Any
    ) -> Iterator[DuckDBPyRelation]:
        """DuckDB's own relation, to stream a large result from within the block."""
        home = self.home.reopened()
        with (
            home.lake() as lake,
            lake.scratch() as scratch,
            open_reader(lake, additions(home)) as reader,
        ):
            if SHOW_TABLES.fullmatch(query):
                query, parameters = "SELECT unnest(?) AS name", [self._table_names(home, reader)]
            for name, frame in frames.items():
                reader.connection.register(name, frame)
            define_raw_views(reader.connection, query, home.postgres_url, scratch)
            with reader.result(query, parameters) as result:
                if _changes_memory_only(reader.connection, query):
                    self._warn(NOTHING_IS_KEPT)
                yield result

    def write(
        self,
        table: str,
        frame: Any,
        partition: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
        missing_as_null: bool = False,
    ) -> "list[Written]":
        """Write a Polars, Arrow or pandas frame to a declared table.

        A partition key that `partition` leaves out is taken from the frame's own column.
        """
        from catalog_layout.writes import write_partitions

        home = self.home.reopened()
        declared = user_table(home, table)
        with home.lake() as lake:
            return write_partitions(
                lake, declared, frame, partition, replace=replace, missing_as_null=missing_as_null
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def _table_names(self, home: Home, reader: Reader) -> list[str]:
        """A listing is not worth starting Postgres for."""
        names = [name for (name,) in reader.query("SHOW TABLES").fetchall()]
        server = home.embedded_postgres
        if home.settings.postgres_url or server.is_running():
            names += raw_table_names(home.postgres_url())
        elif server.data.exists():
            self._warn("Postgres is stopped, so live.* and mart.* are not listed. They do work.")
        return sorted(names)


def _changes_memory_only(connection: DuckDBPyConnection, query: str) -> bool:
    statements = connection.extract_statements(query)
    # DuckDB makes a PIVOT of several statements, to which it gives no text of their own.
    kinds = {statement.type.name for statement in statements if statement.query.strip()}
    return bool(kinds & _CHANGES) and "ATTACH" not in kinds
