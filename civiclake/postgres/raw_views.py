"""The raw layer's `live.*` and `mart.*` in DuckDB, copied for one query as far as it names them."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from duckdb import DuckDBPyConnection

from catalog_layout.engine import identifier, parquet_sql
from catalog_layout.errors import QueryError
from catalog_layout.query.uses import Name, Node, name_of, nodes_of, parse

SCHEMAS = ("live", "mart")
_TABLE = re.compile(r'\b(live|mart)"?\s*\.\s*(?:"([^"]+)"|(\w+))', re.IGNORECASE)

_UNNAMED_COLUMNS = ("STAR", "POSITIONAL_REFERENCE")
_NESTING_CLAUSES = ("from_table", "cte_map")

Columns = set[str] | None
"""Lower-case names that may be a table's columns. None stands for all of them."""


def define_raw_views(
    connection: DuckDBPyConnection, sql: str, postgres_url: Callable[[], str], scratch: Path
) -> None:
    """Postgres is asked for only if the query names one of its tables."""
    if not (mentions := _TABLE.findall(sql)):
        return
    if tree := parse(connection, sql):
        wanted = _tables_of(tree)
    else:  # a script, or no SELECT
        wanted = {Name(schema.lower(), (a or b).lower()): None for schema, a, b in mentions}
    if wanted:
        for name, path in _copied(postgres_url(), wanted, scratch, is_certain=bool(tree)):
            view = f"{name.schema}.{identifier(name.table)}"
            connection.sql(f"CREATE SCHEMA IF NOT EXISTS {name.schema}")
            connection.sql(f"CREATE VIEW {view} AS FROM {parquet_sql([path])}")


def raw_table_names(postgres_url: str) -> list[str]:
    from openarg_assets.database import connect
    from openarg_assets.query.arrow import table_names

    with connect(postgres_url) as db:
        return [f"{schema}.{name}" for schema in SCHEMAS for name in table_names(db, schema)]


def _copied(
    url: str, wanted: Mapping[Name, Columns], scratch: Path, *, is_certain: bool
) -> Iterator[tuple[Name, Path]]:
    """As Parquet files, which DuckDB can read more than once, and in bounded memory."""
    from pyarrow.parquet import ParquetWriter

    from openarg_assets.database import connect
    from openarg_assets.landing.relations import Relation
    from openarg_assets.query.arrow import read_table, snapshot

    tables = {name: Relation(*name) for name in wanted}
    with connect(url) as db, snapshot(db, tables.values()):
        for number, (name, named) in enumerate(wanted.items()):
            if columns := [column for column, _ in tables[name].columns(db)]:
                needed = [each for each in columns if named is None or each.lower() in named]
                path = scratch / f"{number}.parquet"
                with (
                    read_table(db, tables[name], needed or columns[:1]) as batches,
                    path.open("wb") as file,
                    ParquetWriter(file, batches.schema) as writer,
                ):
                    for batch in batches:
                        writer.write_batch(batch)
                yield name, path
            elif is_certain:
                raise QueryError(
                    f"There is no table {'.'.join(name)}. `civiclake raw search` finds live "
                    "tables, and `civiclake raw marts` builds the marts."
                )


def _tables_of(tree: Node) -> dict[Name, Columns]:
    nodes = [node for node, _ in nodes_of(tree)]
    paths = (node.get("column_names", []) + node.get("using_columns", []) for node in nodes)
    named = {part.lower() for path in paths for part in path}
    whole_rows = {n["column_names"][-1].lower() for n in nodes if n.get("type") == "COLUMN_REF"}
    selects = [node for node in nodes if node.get("type") == "SELECT_NODE"]
    by_name = [table for select in selects for table in _tables_read_by_name(select)]

    wanted: dict[Name, Columns] = {}
    for table in nodes:
        name = name_of(table)
        if table.get("type") == "BASE_TABLE" and name.schema in SCHEMAS:
            is_partial = table in by_name and _alias(table) not in whole_rows
            wanted[name] = wanted.get(name, named) if is_partial else None
    return wanted


def _tables_read_by_name(select: Node) -> Iterator[Node]:
    """The tables of a FROM clause whose columns are reached by no star, position or renaming."""
    sources = [select["from_table"]]
    expressions = [value for clause, value in select.items() if clause not in _NESTING_CLAUSES]
    tables = []
    while sources:
        source = sources.pop()
        if source["type"] == "JOIN" and (source["ref_type"] == "NATURAL" or "alias" in source):
            return
        if source["type"] == "JOIN":
            sources += [source["left"], source["right"]]
            expressions.append(source.get("condition"))
        elif source["type"] != "BASE_TABLE" and source is not select["from_table"]:
            expressions.append(source)  # it may be lateral, and so see the other tables
        elif source["type"] == "BASE_TABLE" and "column_name_alias" not in source:
            tables.append(source)
    unnamed = [n for n, _ in nodes_of(expressions) if n.get("class") in _UNNAMED_COLUMNS]
    reached = {node.get("relation_name", "").lower() for node in unnamed}
    yield from (table for table in tables if not reached & {"", _alias(table)})


def _alias(table: Node) -> str:
    return (table.get("alias") or table["table_name"]).lower()
