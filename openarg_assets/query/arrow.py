"""Streaming a table or a query's result out of Postgres as Arrow batches, with its types."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import pyarrow as pa
from psycopg import Copy
from psycopg.errors import DeadlockDetected
from psycopg.sql import SQL, Identifier
from pyarrow import csv

from catalog_layout.schema.column_types import MAX_DECIMAL_PRECISION
from openarg_assets.database import Database, explained, statement
from openarg_assets.errors import RawLayerError
from openarg_assets.landing.relations import Relation
from openarg_assets.query.user_sql import SEARCH_PATH, result_columns

BATCH_BYTES = 8 << 20
USUAL_SCALE = 10  # most numbers fit, so a column's type seldom changes with its values
SPARE_DIGITS = 9  # a decimal with fewer to spare overflows in ordinary sums and products
FLOAT_DIGITS = 17
FLOAT_EXPONENT = 308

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


@contextmanager
def snapshot(db: Database, tables: Iterable[Relation]) -> Iterator[None]:
    """A transaction in which all of these tables and views stay as they were at one moment.

    Postgres always reads a view's newest definition, whatever the transaction's snapshot. So the
    views are locked first, and the snapshot is taken once no landing can move them.
    """
    with explained("cannot read the raw layer"):
        found = db.execute(statement("query/lockable"), [[t.sql.as_string(db) for t in tables]])
        names = ", ".join(row.name for row in found)
        with db.transaction():
            db.execute(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;"
                " SET LOCAL extra_float_digits = 3; SET LOCAL timezone = 'UTC'"
            )
            while names:
                # A landing may be locking the same views in another order.
                with suppress(DeadlockDetected), db.transaction():
                    db.execute(f"LOCK {names} IN ACCESS SHARE MODE".encode())
                    break
            yield


@contextmanager
def read_table(
    db: Database, table: Relation, columns: Sequence[str] = ()
) -> Iterator[pa.RecordBatchReader]:
    """The given columns, or all, within a `snapshot`. The connection is busy until the end."""
    with explained(f"cannot read {table}"):
        types = {column: re.sub(r"\(.*\)", "", type_) for column, type_ in table.columns(db)}
        fields, values = [], []
        for column in columns or types:
            if types[column] == "numeric":
                fields.append((column, _number_type(db, table, column)))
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
        with snapshot(db, [_RESULT]), read_table(db, _RESULT) as stored:
            layout = pa.schema(zip(names, stored.schema.types, strict=True))
            batches = (batch.rename_columns(names) for batch in stored)
            yield pa.RecordBatchReader.from_batches(layout, batches)
    finally:
        if not db.closed:
            _RESULT.drop_table(db)


def _number_type(db: Database, table: Relation, column: str) -> pa.DataType:
    """A decimal type that holds every value of a column exactly, or else a float.

    A column that a program wrote from floats, with a residue such as 5.55e-17, is a float too.
    """
    query = SQL(statement("query/numeric_digits").decode())
    names = {"table": table.sql, "column": Identifier(column), "usual_scale": USUAL_SCALE}
    (digits,) = db.execute(query.format(**names))
    if digits.before_point > FLOAT_EXPONENT:
        return pa.string()
    room = MAX_DECIMAL_PRECISION - digits.before_point
    spare = room - digits.after_point
    was_float = 0 < digits.longest_fraction <= FLOAT_DIGITS
    if not digits.all_finite or spare < (SPARE_DIGITS if was_float else 0):
        return pa.float64()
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
