"""Parquet field ids, by which Iceberg's readers find a column.

An id is derived from the column's name, so every writer agrees on it without asking a catalog,
whichever columns are added later and in whatever order.
"""

import zlib
from typing import TYPE_CHECKING

from catalog_layout.schema.tables import Table

if TYPE_CHECKING:
    import pyarrow as pa

FIELD_ID = "PARQUET:field_id"
_ID_BITS = 30  # Iceberg reserves the highest ids.


def field_id(path: str) -> int:
    """`path` is a column's name, followed by `.element` for each list that it goes into."""
    return (zlib.crc32(path.encode()) & ((1 << _ID_BITS) - 1)) + 1


def copy_options(table: Table) -> str:
    """For DuckDB's COPY of rows that have all of the table's columns."""

    def ids(path: str, type_name: str) -> str:
        if not type_name.endswith("[]"):
            return str(field_id(path))
        element = ids(f"{path}.element", type_name.removesuffix("[]"))
        return f"{{__duckdb_field_id: {field_id(path)}, element: {element}}}"

    fields = ", ".join(f"'{c.name}': {ids(c.name, c.type)}" for c in table.all_columns)
    return f"FORMAT parquet, COMPRESSION zstd, FIELD_IDS {{{fields}}}"


def with_field_ids(schema: "pa.Schema") -> "pa.Schema":
    """For Arrow's Parquet writer."""
    import pyarrow as pa

    def identified(field: pa.Field, path: str) -> pa.Field:
        if pa.types.is_list(field.type):
            element = identified(field.type.value_field, f"{path}.element")
            field = field.with_type(pa.list_(element))
        return field.with_metadata({FIELD_ID: str(field_id(path))})

    return pa.schema(identified(field, field.name) for field in schema)
