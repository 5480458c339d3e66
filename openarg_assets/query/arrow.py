"""Streaming a table or a query's result out of Postgres as Arrow batches, with no value altered."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from psycopg import Copy
from psycopg.sql import SQL, Identifier
from pyarrow import csv

from catalog_layout.schema.column_types import MAX_DECIMAL_PRECISION
from openarg_assets.database import Database, explained, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.landing.relations import Relation
from openarg_assets.query.user_sql import SEARCH_PATH, result_columns

BATCH_BYTES = 8 << 20
USUAL_SCALE = 10  # most numbers fit, so a column's type seldom changes with its values

# A type that is not here, or is not numeric, is read as its text.
_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "date": pa.date32(),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
_RESULT = Relation("pg_temp", "query_result")


def table_names(db: Database, schema: str) -> list[str]:
    query = (
        "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace(%s)"
        " AND relkind IN ('r', 'p', 'v', 'm') ORDER BY 1"
    )
    with explained(f"cannot list {schema}"):
        return [name for (name,) in db.execute(query, [schema])]


def table_columns(db: Database, schema: str, name: str) -> list[str]:
    """No columns means that there is no such table or view."""
    with explained(f"cannot read {schema}.{name}"):
        return [column for column, _ in Relation(schema, name).columns(db)]


@contextmanager
def read_table(
    db: Database, schema: str, name: str, columns: Sequence[str] = ()
) -> Iterator[pa.RecordBatchReader]:
    """The given columns, or all. The connection is busy until the block ends."""
    table = Relation(schema, name)
    with explained(f"cannot read {table}"), db.transaction():
        # The rows must be those whose digits were counted.
        db.execute(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;"
            " SET LOCAL extra_float_digits = 3; SET LOCAL timezone = 'UTC'"
        )
        types = {column: re.sub(r"\(.*\)", "", type_) for column, type_ in table.columns(db)}
        fields, values = [], []
        for column in columns or types:
            if types[column] == "numeric":
                fields.append((column, _decimal_type(db, table, column)))
                values.append(SQL("trim_scale({})").format(Identifier(column)))
            else:
                fields.append((column, _TYPES.get(types[column], pa.string())))
                values.append(SQL("{}").format(Identifier(column)))
        layout = pa.schema(fields)
        command = SQL("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)")
        with db.cursor().copy(command.format(SQL(", ").join(values), table.sql)) as rows:
            tables = (_parse(block, layout) for block in _blocks(rows))
            batches = (batch for each in tables for batch in each.to_batches())
            yield pa.RecordBatchReader.from_batches(layout, batches)
            for _ in rows:  # Postgres takes no other command until it has sent them all.
                pass


@contextmanager
def read_query(db: Database, text: str) -> Iterator[pa.RecordBatchReader]:
    """The result of one query. It is stored first, since a decimal's type needs all its values."""
    query = text.encode(errors="surrogateescape")
    with explained("the query failed"):
        db.execute(SEARCH_PATH)
        names = result_columns(db, query)  # These may repeat, as a table's may not.
        numbered = f"({', '.join(f'c{n}' for n in range(len(names)))})" if names else ""
        db.execute(f"CREATE TABLE {_RESULT} {numbered} AS ".encode() + query, binary=True)
    try:
        with read_table(db, *_RESULT) as stored:
            layout = pa.schema(zip(names, stored.schema.types, strict=True))
            batches = (batch.rename_columns(names) for batch in stored)
            yield pa.RecordBatchReader.from_batches(layout, batches)
    finally:
        if not db.closed:
            _RESULT.drop_table(db)


def _decimal_type(db: Database, table: Relation, column: str) -> pa.DataType:
    """A decimal type that holds every value of a column exactly, or else text."""
    query = SQL(statement("query/numeric_digits").decode())
    (digits,) = db.execute(query.format(table=table.sql, column=Identifier(column)))
    room = MAX_DECIMAL_PRECISION - digits.before_point
    if not digits.all_finite or digits.after_point > room:
        return pa.string()
    return pa.decimal128(MAX_DECIMAL_PRECISION, max(digits.after_point, min(USUAL_SCALE, room)))


def _blocks(rows: Copy) -> Iterator[bytearray]:
    """Postgres sends a message for each row, so a block of them never ends in mid-row."""
    block = bytearray()
    for row in rows:
        block += row
        if len(block) >= BATCH_BYTES:
            yield block
            block = bytearray()
    if block:
        yield block


def _parse(block: bytearray, schema: pa.Schema) -> pa.Table:
    try:
        return csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=schema.names, block_size=len(block) + 1),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                true_values=["t"],
                false_values=["f"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise RawLayerError(
            f"a value has no place outside Postgres, so cast it to text: {error}"
        ) from error
