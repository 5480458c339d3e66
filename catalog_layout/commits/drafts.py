"""Turning a caller's data into a Parquet file that has exactly the declared columns."""

from pathlib import Path
from typing import Protocol

import duckdb

from catalog_layout.engine import cause, literal, parquet_sql
from catalog_layout.errors import CatalogError, SchemaMismatchError
from catalog_layout.schema.fitting import convertible, differences
from catalog_layout.schema.partitions import Values
from catalog_layout.schema.tables import Column, Table


class ArrowStream(Protocol):
    """A polars DataFrame, or an Arrow table or batch reader."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Data = ArrowStream | Path


def write_draft(
    connection: duckdb.DuckDBPyConnection, table: Table, values: Values, data: Data, draft: Path
) -> int:
    """Convert in one pass, refusing any value that would change. Returns the number of rows."""
    origin = str(data) if isinstance(data, Path) else "The data"
    try:
        found = _open(connection, data)
        if problems := differences(table, found, convertible):
            raise SchemaMismatchError(f"{origin} does not fit {table}: {'; '.join(problems)}.")
        types = {name.lower(): type_name for name, type_name in found}
        selected = [_converted(column, types[column.name]) for column in table.columns]
        for key, value in zip(table.partition_keys, values, strict=True):
            selected.append(key_value(key, value, given=key.name in types))
        named = (f'{sql} AS "{c.name}"' for sql, c in zip(selected, table.all_columns, strict=True))
        copy = (
            f"COPY (SELECT {', '.join(named)} FROM incoming) TO {literal(str(draft))} "
            "(FORMAT parquet, COMPRESSION zstd)"
        )
        return int(connection.execute(copy).fetchall()[0][0])
    except duckdb.IOException as error:
        raise CatalogError(f"{origin} could not be written to {table}: {error}") from error
    except duckdb.Error as error:
        raise SchemaMismatchError(f"{origin} does not fit {table}: {cause(error)}") from error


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


def column_types(relation: duckdb.DuckDBPyRelation) -> list[tuple[str, str]]:
    return list(zip(relation.columns, map(str, relation.types), strict=True))


def _open(connection: duckdb.DuckDBPyConnection, data: Data) -> list[tuple[str, str]]:
    if isinstance(data, Path):
        relation = connection.sql(f"FROM {parquet_sql([data.absolute()])}")
    else:
        relation = connection.from_arrow(data)
    relation.create_view("incoming")
    return column_types(relation)


def _converted(column: Column, found: str) -> str:
    name = f'"{column.name}"'
    if found == column.type or "NULL" in found:
        return f"{name}::{column.type}"
    converted = f"TRY_CAST({name} AS {column.type})"
    return (
        f"CASE WHEN TRY_CAST({converted} AS {found}) IS NOT DISTINCT FROM {name} THEN {converted} "
        f"ELSE error('column {column} cannot hold ' || {name}::VARCHAR || ' exactly.') END"
    )
