"""Exporting a mart to Parquet, as a table of tributary `openarg`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa
from psycopg import Copy
from psycopg.sql import SQL, Composed, Identifier
from pyarrow import csv, parquet

from catalog_layout.lake import Lake
from catalog_layout.schema.column_types import MAX_DECIMAL_PRECISION
from catalog_layout.schema.tables import Column, Table
from catalog_layout.writes import write
from openarg_assets.database import Connection, statement
from openarg_assets.errors import MartError
from openarg_assets.landing.relations import Relation
from openarg_assets.marts.definitions import EXPORT_BUCKET, EXPORT_TRIBUTARY, Mart
from openarg_assets.names import slugify

BATCH_BYTES = 8 << 20
USUAL_SCALE = 10  # most numbers fit, so the exported type seldom changes with the values

# What Postgres's types become in the catalog and in Arrow. Any other is exported as its text.
_TYPES = {
    "boolean": ("BOOLEAN", pa.bool_()),
    "smallint": ("SMALLINT", pa.int16()),
    "integer": ("INTEGER", pa.int32()),
    "bigint": ("BIGINT", pa.int64()),
    "real": ("FLOAT", pa.float32()),
    "double precision": ("DOUBLE", pa.float64()),
    "date": ("DATE", pa.date32()),
    "timestamp without time zone": ("TIMESTAMP", pa.timestamp("us")),
    "timestamp with time zone": ("TIMESTAMP", pa.timestamp("us")),
}
_TEXT = ("VARCHAR", pa.string())
_SELECTED_AS = {"timestamp with time zone": "{} AT TIME ZONE 'UTC'", "numeric": "trim_scale({})"}


@dataclass(frozen=True, slots=True)
class _Exported:
    column: Column
    arrow_type: pa.DataType
    expression: Composed


def export(db: Connection, lake: Lake, mart: Mart) -> None:
    """Replace the mart's export, which readers of the catalog see as one step."""
    with lake.scratch() as scratch:
        rows = scratch / "mart.parquet"
        columns = _dump(db, Relation("mart", mart.mart_id), rows)
        table = Table(EXPORT_TRIBUTARY, EXPORT_BUCKET, mart.mart_id, columns, (), mart.description)
        write(lake, table, rows, replace=True, redeclare=True)


def _dump(db: Connection, source: Relation, path: Path) -> tuple[Column, ...]:
    """Stream a table into a Parquet file, and return the file's columns."""
    with db.transaction():
        db.execute("SET LOCAL extra_float_digits = 3")
        exported = _plan(db, source)
        schema = pa.schema((each.column.name, each.arrow_type) for each in exported)
        command = SQL("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)").format(
            SQL(", ").join(each.expression for each in exported), source.sql
        )
        with db.cursor().copy(command) as rows, parquet.ParquetWriter(path, schema) as writer:
            for block in _blocks(rows):
                writer.write_table(_parse(block, schema))
    return tuple(each.column for each in exported)


def _plan(db: Connection, source: Relation) -> list[_Exported]:
    columns = source.columns(db)
    names = _catalog_names([name for name, _ in columns])
    exported = []
    for (name, declared), catalog_name in zip(columns, names, strict=True):
        kind = re.sub(r"\(.*\)", "", declared)
        type_, arrow_type = (
            _decimal(db, source, name) if kind == "numeric" else _TYPES.get(kind, _TEXT)
        )
        expression = SQL(_SELECTED_AS.get(kind, "{}")).format(Identifier(name))
        description = name if name != catalog_name else ""
        exported.append(_Exported(Column(catalog_name, type_, description), arrow_type, expression))
    return exported


def _decimal(db: Connection, source: Relation, name: str) -> tuple[str, pa.DataType]:
    """A decimal type that holds every value of a column exactly, or else text."""
    query = SQL(statement("marts/numeric_digits").decode())
    (digits,) = db.execute(query.format(table=source.sql, column=Identifier(name)))
    room = MAX_DECIMAL_PRECISION - digits.before_point
    if not digits.all_finite or digits.after_point > room:
        return _TEXT
    scale = max(digits.after_point, min(USUAL_SCALE, room))
    return f"DECIMAL({MAX_DECIMAL_PRECISION},{scale})", pa.decimal128(MAX_DECIMAL_PRECISION, scale)


def _catalog_names(names: list[str]) -> list[str]:
    """The catalog takes only `[a-z][a-z0-9_]*`. A name that is legal already keeps its column."""
    taken = {name for name in names if re.fullmatch("[a-z][a-z0-9_]*", name)}
    chosen = {name: name for name in taken}
    for name in (name for name in names if name not in chosen):
        spellings = (slugify(name) + (f"_{n}" if n > 1 else "") for n in count(1))
        chosen[name] = next(spelling for spelling in spellings if spelling not in taken)
        taken.add(chosen[name])
    return [chosen[name] for name in names]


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
        raise MartError(f"Parquet cannot hold a value, so cast it to text: {error}") from error
