"""A file's tables within Postgres's limits on names, on columns and on the size of a row."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, SURPLUS_COLUMN
from openarg_assets.names import MAX_NAME_LENGTH
from source_files.tables.arrays import offsets_of
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.tables.table import ColumnType, SourceColumn, SourceTable
from source_files.unpack import SourceFile

_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_RESERVED_NAMES = frozenset({*LINEAGE_COLUMNS, *_SYSTEM_COLUMNS, SURPLUS_COLUMN})
_MAX_COLUMNS = 1600 - len(LINEAGE_COLUMNS)
# A row has 8,160 bytes. Its header, the lineage and the surplus take the rest.
_ROW_BYTES = 7_700
# Postgres moves any longer value out of the row, and leaves a pointer.
_LONGEST_INLINE_BYTES = 24
_ALIGNMENT_BYTES = 3
_FIXED_BYTES = {
    ColumnType.BOOLEAN: 1,
    ColumnType.DATE: 4,
    ColumnType.BIGINT: 8,
    ColumnType.TIMESTAMP: 8,
    ColumnType.TIMESTAMPTZ: 8,
}


def read_for_postgres(
    file: SourceFile, options: ReadOptions, skipped: list[str]
) -> Iterator[SourceTable]:
    options = replace(options, max_name_bytes=MAX_NAME_LENGTH, reserved_names=_RESERVED_NAMES)
    return map(_with_surplus, read_tables(file, options, skipped))


def _with_surplus(table: SourceTable) -> SourceTable:
    """The columns that do not fit become the keys of one `jsonb` column."""
    fitting = _columns_that_fit([column.type for column in table.columns], table.batches())
    if not (headers := {column.name: column.header for column in table.columns[fitting:]}):
        return table
    return replace(
        table,
        columns=[
            *table.columns[:fitting],
            SourceColumn(SURPLUS_COLUMN, repr(headers), ColumnType.JSONB),
        ],
        notes=[*table.notes, NoteKind.SURPLUS.of(len(headers), SURPLUS_COLUMN)],
        batches=lambda: (
            [*batch[:fitting], _as_objects([*headers], batch[fitting:])]
            for batch in table.batches()
        ),
    )


def _columns_that_fit(types: Sequence[ColumnType], batches: Iterable[list[pa.StringArray]]) -> int:
    """How many of the first columns fit in every row."""
    if len(types) * (_LONGEST_INLINE_BYTES + _ALIGNMENT_BYTES) <= _ROW_BYTES:
        return len(types)
    fitting = len(types) if len(types) <= _MAX_COLUMNS else _MAX_COLUMNS - 1
    for batch in batches:
        used = np.zeros(len(batch[0]), np.int64)
        for index in range(fitting):
            used = _with_column(used, types[index], np.diff(offsets_of(batch[index])))
            if used.max() > _ROW_BYTES:
                fitting = index
                break
    return fitting


def _with_column(used: np.ndarray, kind: ColumnType, lengths: np.ndarray) -> np.ndarray:
    if size := _FIXED_BYTES.get(kind):
        grown = (used + size - 1) // size * size + size
    elif kind is ColumnType.JSONB:
        grown = used + _LONGEST_INLINE_BYTES + _ALIGNMENT_BYTES
    else:
        stored = lengths + 1 if kind is ColumnType.TEXT else lengths // 2 + 7
        grown = used + np.minimum(stored, _LONGEST_INLINE_BYTES + _ALIGNMENT_BYTES)
    return np.where(lengths > 0, grown, used)


def _as_objects(names: Sequence[str], columns: Sequence[pa.StringArray]) -> pa.StringArray:
    """Each row as a JSON object of its values that are not empty, as text."""
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    objects = ({n: value for n, value in zip(names, row, strict=True) if value} for row in rows)
    return pa.array(list(map(msgspec.json.encode, objects)), pa.string())
