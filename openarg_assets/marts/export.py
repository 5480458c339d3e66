"""Exporting a mart to Parquet, as a table of tributary `openarg`."""

import re
from itertools import count
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from catalog_layout.lake import Lake
from catalog_layout.schema.tables import Column, Table
from catalog_layout.writes import erase_replaced, remove_table, write
from openarg_assets.database import Database
from openarg_assets.landing.relations import Relation
from openarg_assets.marts.definitions import EXPORT_BUCKET, EXPORT_TRIBUTARY, Mart
from openarg_assets.names import slugify
from openarg_assets.query.arrow import read_table, snapshot

_CATALOG_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int16(): "SMALLINT",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float32(): "FLOAT",
    pa.float64(): "DOUBLE",
    pa.date32(): "DATE",
    pa.timestamp("us"): "TIMESTAMP",
    pa.string(): "VARCHAR",
}


def export(db: Database, lake: Lake, mart: Mart) -> None:
    """Replace the mart's export, which readers of the catalog see as one step."""
    with lake.scratch() as scratch:
        rows = scratch / "mart.parquet"
        columns = _dump(db, mart, rows)
        table = Table(EXPORT_TRIBUTARY, EXPORT_BUCKET, mart.mart_id, columns, (), mart.description)
        write(lake, table, rows, replace=True, redeclare=True)


def drop_export(lake: Lake, mart_id: str) -> None:
    remove_table(lake, _export_of(mart_id))


def erase_earlier_exports(lake: Lake, mart_id: str) -> None:
    erase_replaced(lake, _export_of(mart_id))


def _export_of(mart_id: str) -> Table:
    """For a removal, which needs only its name, and may find it already out of the catalog."""
    return Table(EXPORT_TRIBUTARY, EXPORT_BUCKET, mart_id, (Column("unknown", "VARCHAR"),), ())


def _dump(db: Database, mart: Mart, path: Path) -> tuple[Column, ...]:
    """Stream a mart into a Parquet file, and return the file's columns."""
    table = Relation("mart", mart.mart_id)
    with snapshot(db, [table]), read_table(db, table) as batches:
        names = _catalog_names(batches.schema.names)
        # The catalog's timestamps have no zone, so those that have one are written in UTC.
        types = [
            pa.timestamp("us") if pa.types.is_timestamp(t) else t for t in batches.schema.types
        ]
        schema = pa.schema(zip(names, types, strict=True))
        with parquet.ParquetWriter(path, schema) as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(names).cast(schema))
    return tuple(
        Column(name, _catalog_type(type_), original if original != name else "")
        for name, type_, original in zip(names, types, batches.schema.names, strict=True)
    )


def _catalog_type(type_: pa.DataType) -> str:
    return _CATALOG_TYPES.get(type_) or f"DECIMAL({type_.precision},{type_.scale})"


def _catalog_names(names: list[str]) -> list[str]:
    """The catalog takes only `[a-z][a-z0-9_]*`. A name that is legal already keeps its column."""
    taken = {name for name in names if re.fullmatch("[a-z][a-z0-9_]*", name)}
    chosen = {name: name for name in taken}
    for name in (name for name in names if name not in chosen):
        spellings = (slugify(name) + (f"_{n}" if n > 1 else "") for n in count(1))
        chosen[name] = next(spelling for spelling in spellings if spelling not in taken)
        taken.add(chosen[name])
    return [chosen[name] for name in names]
