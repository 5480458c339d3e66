"""Creates a table in Postgres and fills it."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import Connection, sql
from psycopg.pq import Escaping

from openarg_assets.readers.arrays import EMPTY, bytes_of, size_of
from openarg_assets.readers.table import ColumnType, Lineage, Table

_FINISH = sql.SQL(files(__package__).joinpath("finish_table.sql").read_text())
_ESCAPES = (("\\", "\\\\"), ("\t", "\\t"), ("\n", "\\n"), ("\r", "\\r"))
_TAB, _NEWLINE = pa.scalar("\t"), pa.scalar("\n")
_FREE_TEXT = (ColumnType.TEXT, ColumnType.JSONB)


def load_table(
    connection: Connection[Any], schema: str, name: str, table: Table, lineage: Lineage
) -> int:
    """Create `schema.name` in the caller's transaction, and return the number of rows copied."""
    target = sql.Identifier(schema, name).as_string(connection)
    with connection.cursor() as cursor:
        cursor.execute(_create_statements(connection, target, table))
        with cursor.copy(f"COPY {target} FROM STDIN (FREEZE, NULL '', ENCODING 'UTF8')") as copy:
            for text in _copy_text(table):
                copy.write(text)
        copied = cursor.rowcount
        finish = _FINISH.format(
            table=sql.SQL(target), name=target, next_id=copied + 1, **vars(lineage)
        )
        # On seeing a bare ALTER, psycopg would drop all of the connection's prepared statements.
        cursor.execute(sql.SQL("DO {}").format(finish.as_string(connection)))
    return copied


def _create_statements(connection: Connection[Any], target: str, table: Table) -> bytes:
    """Column names hold only letters, digits and `_`, so plain quotes are enough for them."""
    columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
    literal = Escaping(connection.pgconn).escape_literal
    comments = (
        f'COMMENT ON COLUMN {target}."{column.name}" IS '.encode() + literal(column.header.encode())
        for column in table.columns
        if column.header
    )
    create = f"CREATE TABLE {target} ({columns}, _ingest_row_id bigserial)"
    return b";".join([create.encode(), *comments])


def _copy_text(table: Table) -> Iterator[memoryview]:
    """The rows in COPY's text format, each ending with its number."""
    next_id = 1
    for batch in table.batches():
        cells = [
            _escaped(values) if column.type in _FREE_TEXT else values
            for column, values in zip(table.columns, batch, strict=True)
        ]
        ids = pa.array(np.arange(next_id, next_id := next_id + len(batch[0]))).cast(pa.string())
        ends = pc.binary_join_element_wise(ids, EMPTY, _NEWLINE)
        lines = pc.binary_join_element_wise(*cells, ends, _TAB)
        yield memoryview(lines.buffers()[2])[: size_of(lines)]


def _escaped(values: pa.StringArray) -> pa.StringArray:
    data = bytes_of(values)
    for character, escape in _ESCAPES:
        if character.encode() in data:
            values = pc.replace_substring(values, character, escape)
    return values
