"""Columns that do not fit in a Postgres row go to one `jsonb` column."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
import pyarrow as pa

from source_files.tables.arrays import offsets_of
from source_files.tables.table import LINEAGE_COLUMNS, ColumnType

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


def columns_that_fit(types: Sequence[ColumnType], batches: Iterable[list[pa.StringArray]]) -> int:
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


def as_objects(names: Sequence[str], columns: Sequence[pa.StringArray]) -> pa.StringArray:
    """Each row as a JSON object of its values that are not empty, as text."""
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    objects = ({n: value for n, value in zip(names, row, strict=True) if value} for row in rows)
    return pa.array(list(map(msgspec.json.encode, objects)), pa.string())
