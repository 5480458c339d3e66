"""Turning a caller's data into Parquet files that have exactly the declared columns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import duckdb

from catalog_layout.engine import cause, literal, parquet_sql
from catalog_layout.errors import CatalogError, SchemaMismatchError
from catalog_layout.schema.column_types import INTEGER_BITS
from catalog_layout.schema.field_ids import copy_options
from catalog_layout.schema.fitting import ZONED_TIMESTAMPS, convertible, differences
from catalog_layout.schema.partitions import Values, partition_values
from catalog_layout.schema.tables import Column, Table

FILE_NAME = "part-0.parquet"
MAX_PARTITIONS_IN_ONE_WRITE = 50_000

# What pandas calls an index that has no name. One of integers only numbers the rows.
_PANDAS_INDEX = re.compile(r"__index_level_[0-9]+__")


class ArrowStream(Protocol):
    """A polars or pandas DataFrame, or an Arrow table or batch reader."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Data = ArrowStream | Path


class Converted(NamedTuple):
    table: Table
    values: Values
    path: Path
    rows: int


def convert(
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    given: Mapping[str, str],
    data: Data,
    folder: Path,
    *,
    missing_as_null: bool = False,
    name: str = "",
) -> list[Converted]:
    """A file for each partition, refusing any value that would change.

    The rows supply the values of the partition keys that are not `given`.
    """

    def written(number: int, values: Values, query: str) -> Converted:
        path = folder / f"rows-{number}" / FILE_NAME
        path.parent.mkdir()
        copy = f"COPY ({query}) TO {literal(str(path))} ({copy_options(table)})"
        return Converted(table, values, path, connection.execute(copy).fetchall()[0][0])

    with _explained(name or (str(data) if isinstance(data, Path) else "The data"), table):
        connection.execute("SET TimeZone = 'UTC'")  # What times with a zone are stored as.
        converted = _conversion(table, given, _open(connection, data), missing_as_null)
        if len(given) == len(table.partition_keys):
            return [written(0, partition_values(table, given), converted)]
        # In order of the keys, so that each partition's rows are found without reading the rest.
        keys = ", ".join(f'"{key}"' for key in table.key_names)
        connection.execute(f"CREATE TABLE converted AS {converted} ORDER BY {keys}")
        return [
            written(number, values, f"FROM converted WHERE {_is_partition(table, values)}")
            for number, values in enumerate(_partitions_among_rows(connection, table, keys))
        ]


def key_value(key: Column, value: str, *, given: bool) -> str:
    """SQL for a partition column. Where the rows have their own, it must agree."""
    name, constant = f'"{key.name}"', f"{literal(value)}::{key.type}"
    if not given:
        return constant
    message = literal(f"this is partition {key.name}={value}, but a row has ")
    return (
        f"CASE WHEN {name} = {constant} THEN {constant} "
        f"ELSE error({message} || coalesce({name}::VARCHAR, 'NULL') || '.') END"
    )


def data_columns(relation: duckdb.DuckDBPyRelation) -> list[tuple[str, str]]:
    """The names and types of the columns, but for the row numbers that pandas adds."""
    found = zip(relation.columns, map(str, relation.types), strict=True)
    return [
        (n, kind) for n, kind in found if not (_PANDAS_INDEX.fullmatch(n) and kind in INTEGER_BITS)
    ]


@contextmanager
def _explained(origin: str, table: Table) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise CatalogError(f"{origin} could not be written to {table}: {cause(error)}") from error
    except duckdb.Error as error:
        raise SchemaMismatchError(f"{origin} does not fit {table}: {cause(error)}") from error
    except SchemaMismatchError as error:
        raise SchemaMismatchError(f"{origin} does not fit {table}: {error}") from error


def _open(connection: duckdb.DuckDBPyConnection, data: Data) -> list[tuple[str, str]]:
    if isinstance(data, Path):
        relation = connection.sql(f"FROM {parquet_sql([data.absolute()])}")
    else:
        relation = connection.from_arrow(data)
    relation.create_view("incoming")
    return data_columns(relation)


def _conversion(
    table: Table, given: Mapping[str, str], found: list[tuple[str, str]], missing_as_null: bool
) -> str:
    if problems := differences(table, found, convertible, given, missing_as_null=missing_as_null):
        raise SchemaMismatchError(f"{'; '.join(problems)}.")
    types = {name.lower(): type_name for name, type_name in found}
    selected = []
    for column in table.all_columns:
        if column.name in given:
            value = key_value(column, given[column.name], given=column.name in types)
        elif column.name in types:
            value = _converted(column, types[column.name])
        else:
            value = f"NULL::{column.type}"
        selected.append(f'{value} AS "{column.name}"')
    return f"SELECT {', '.join(selected)} FROM incoming"


def _converted(column: Column, found: str) -> str:
    name = f'incoming."{column.name}"'
    if found == column.type or "NULL" in found:
        return f"{name}::{column.type}"
    if found in ZONED_TIMESTAMPS:
        name, found = f"{name}::{ZONED_TIMESTAMPS[found]}", ZONED_TIMESTAMPS[found]
    converted = f"TRY_CAST({name} AS {column.type})"
    return (
        f"CASE WHEN TRY_CAST({converted} AS {found}) IS NOT DISTINCT FROM {name} THEN {converted} "
        f"ELSE error('column {column} cannot hold ' || {name}::VARCHAR || ' exactly.') END"
    )


def _partitions_among_rows(
    connection: duckdb.DuckDBPyConnection, table: Table, keys: str
) -> list[Values]:
    limit = MAX_PARTITIONS_IN_ONE_WRITE
    query = f"SELECT DISTINCT {keys} FROM converted ORDER BY ALL LIMIT {limit + 1}"
    rows = connection.execute(query).fetchall()
    if len(rows) > limit:
        raise SchemaMismatchError(f"its rows make over {limit:,} partitions. Split it.")
    named = [dict(zip(table.key_names, row, strict=True)) for row in rows]
    if blank := [key for each in named for key, value in each.items() if value is None]:
        raise SchemaMismatchError(f"a row has no value for partition key {blank[0]}.")
    return [partition_values(table, each) for each in named]


def _is_partition(table: Table, values: Values) -> str:
    pairs = zip(table.partition_keys, values, strict=True)
    return " AND ".join(f'"{key.name}" = {literal(value)}::{key.type}' for key, value in pairs)
