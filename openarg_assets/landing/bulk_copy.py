"""Creates a table in Postgres and fills it."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg import Connection, sql
from psycopg.pq import Escaping

from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, Lineage
from source_files.tables.arrays import EMPTY, bytes_of, one_ahead, size_of
from source_files.tables.table import ColumnType, SourceTable

_KEY = b"PRIMARY KEY (_ingest_row_id)"
_ESCAPES = (("\\", "\\\\"), ("\t", "\\t"), ("\n", "\\n"), ("\r", "\\r"))
_TAB, _NEWLINE = pa.scalar("\t"), pa.scalar("\n")
_FREE_TEXT = (ColumnType.TEXT, ColumnType.JSONB)


def load_table(
    connection: Connection[Any], schema: str, name: str, table: SourceTable, lineage: Lineage
) -> int:
    """Create `schema.name` in the caller's transaction, and return the number of rows copied."""
    target = sql.Identifier(schema, name).as_string(connection)
    with connection.cursor() as cursor:
        cursor.execute(_create_statements(connection, target, table))
        with cursor.copy(f"COPY {target} FROM STDIN (FREEZE, NULL '', ENCODING 'UTF8')") as copy:
            # The socket holds too little to keep Postgres busy while the next rows are spelled.
            for text in one_ahead(_copy_text(table)):
                copy.write(text)
        copied = cursor.rowcount
        # Postgres stores a constant default of an added column once for the table, not once per
        # row. The key is built last, in one sort.
        additions = b", ADD ".join(_lineage_and_key(connection, lineage))
        sequence = b"pg_get_serial_sequence(%s, '_ingest_row_id')" % _literal(connection, target)
        finish = b"BEGIN ALTER TABLE %s ADD %s; PERFORM setval(%s, %d, false); END"
        block = finish % (target.encode(), additions, sequence, copied + 1)
        # On seeing a bare ALTER, psycopg would drop all of the connection's prepared statements.
        cursor.execute(b"DO " + _literal(connection, block))
    return copied


def whole_table(
    connection: Connection[Any], schema: str, name: str, table: SourceTable, lineage: Lineage
) -> bytes:
    """Statements that make the same table as `load_table`, for one that fits in memory."""
    target = sql.Identifier(schema, name).as_string(connection)
    batches = ([values.to_pylist() for values in batch] for batch in table.batches())
    rows = msgspec.json.encode([row for batch in batches for row in zip(*batch, strict=True)])
    cells = (f"nullif(r->>{n}, '')::{column.type}" for n, column in enumerate(table.columns))
    insert = f"INSERT INTO {target} SELECT {', '.join(cells)} FROM jsonb_array_elements".encode()
    create = _create_statements(connection, target, table, _lineage_and_key(connection, lineage))
    return b"%s; %s(%s) AS rows (r)" % (create, insert, _literal(connection, rows))


def _create_statements(
    connection: Connection[Any], target: str, table: SourceTable, further: Sequence[bytes] = ()
) -> bytes:
    """Column names hold only letters, digits and `_`, so plain quotes are enough for them."""
    columns = [f'"{column.name}" {column.type}'.encode() for column in table.columns]
    comments = (
        f'COMMENT ON COLUMN {target}."{column.name}" IS '.encode()
        + _literal(connection, column.header)
        for column in table.columns
        if column.header
    )
    parts = b", ".join([*columns, b"_ingest_row_id bigserial", *further])
    return b";".join([b"CREATE TABLE %s (%s)" % (target.encode(), parts), *comments])


def _lineage_and_key(connection: Connection[Any], lineage: Lineage) -> list[bytes]:
    _, *texts, time = LINEAGE_COLUMNS
    constants = (
        f"{name} text NOT NULL DEFAULT ".encode() + _literal(connection, getattr(lineage, name[1:]))
        for name in texts
    )
    return [*constants, f"{time} timestamptz NOT NULL DEFAULT now()".encode(), _KEY]


def _literal(connection: Connection[Any], text: str | bytes) -> bytes:
    content = text.encode() if isinstance(text, str) else text
    return Escaping(connection.pgconn).escape_literal(content)


def _copy_text(table: SourceTable) -> Iterator[memoryview]:
    """The rows in COPY's text format, each ending with its number."""
    next_id = 1
    for batch in table.batches():
        cells = [
            _escaped(values) if column.type in _FREE_TEXT else values
            for column, values in zip(table.columns, batch, strict=True)
        ]
        ids = pa.array(np.arange(next_id, next_id + len(batch[0]))).cast(pa.string())
        next_id += len(ids)
        ends = pc.binary_join_element_wise(ids, EMPTY, _NEWLINE)
        lines = pc.binary_join_element_wise(*cells, ends, _TAB)
        yield memoryview(lines.buffers()[2])[: size_of(lines)]


def _escaped(values: pa.StringArray) -> pa.StringArray:
    data = bytes_of(values)
    for character, escape in _ESCAPES:
        if character.encode() in data:
            values = pc.replace_substring(values, character, escape)
    return values
