"""A table from records whose values have types of their own: JSON objects, map features."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from types import NoneType
from typing import Any

import msgspec

from source_files.tables.builder import TableBuilder
from source_files.tables.notes import NoteKind
from source_files.tables.table import SourceTable

Fields = dict[str, Any]

_FIRST_BATCH_RECORDS = 16
_MAX_BATCH_RECORDS = 4096
_BATCH_BYTES = 1 << 20
_NUL_ESCAPE = re.compile(r"(\\\\)|\\u0000")
_encode = msgspec.json.Encoder(decimal_format="number").encode


def read_records(records: Iterator[Fields], builder: TableBuilder) -> SourceTable:
    """Each key that any record has is a column. One that holds only objects and lists is jsonb."""
    types: dict[str, set[type]] = {}
    wanted = _FIRST_BATCH_RECORDS
    while batch := list(islice(records, wanted)):
        types |= {key: set() for key in dict.fromkeys(chain(*batch)) if key not in types}
        builder.check_width(len(types))
        columns = [
            _texts([r.get(key) for r in batch], seen, builder) for key, seen in types.items()
        ]
        builder.add_columns(columns or [[""] * len(batch)])
        size = sum(len("".join(column)) + len(column) for column in columns) + 1
        wanted = min(_BATCH_BYTES * len(batch) // size + 1, 2 * wanted, _MAX_BATCH_RECORDS)
    kinds = [seen - {NoneType} for seen in types.values()]
    builder.fractions = {n for n, kind in enumerate(kinds) if kind & {Decimal, float}}
    builder.nested = {n for n, kind in enumerate(kinds) if kind and kind <= {dict, list}}
    return builder.finish([key.strip() for key in types])


def _texts(values: list[Any], seen: set[type], builder: TableBuilder) -> list[str]:
    kinds = set(map(type, values))
    seen |= kinds
    if kinds == {str}:
        return values
    if kinds <= {int, Decimal, NoneType}:
        return ["" if value is None else str(value) for value in values]
    return [v if type(v) is str else "" if v is None else _as_json(v, builder) for v in values]


def _as_json(value: Any, builder: TableBuilder) -> str:
    text = _encode(value).decode()
    if "\\u0000" in text and (storable := _NUL_ESCAPE.sub(r"\1", text)) != text:
        builder.note(NoteKind.NUL_REMOVED.of())
        return storable
    return text


def cells_of(values: list[Any], builder: TableBuilder) -> list[str]:
    """A JSON array as a row of a grid."""
    builder.fractions.update(n for n, value in enumerate(values) if isinstance(value, Decimal))
    return _texts(values, set(), builder)
