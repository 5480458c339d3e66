"""A column's type, decided on every one of its values. In any doubt it is text, and says why.

The shape of a value is its text with every digit a 9, but for a leading 0. A million numbers have
a few dozen shapes, so plain Python can judge every row of a column.
"""

import re
from functools import lru_cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import EMPTY, bytes_of, offsets_of, with_bytes
from source_files.tables.table import ColumnType, DateOrder
from source_files.tables.typing.conversion import Conversion, Respell, stays_text
from source_files.tables.typing.dates import DateEvidence, date_shape
from source_files.tables.typing.numbers import number_shape, read_numbers

Kind = Literal["missing", "number", "code", "date", "boolean", "text"]

# What programs write for "no value". People's marks (s/d, N/A, -) may mean more, and are kept.
MISSING = frozenset({
    "", "NA", "NULL", "null", "NaN", "nan", "NaT", "\\N",
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!",
    "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!",
})  # fmt: skip
_LONGEST_TYPED_VALUE = 100
_SHAPES_WORTH_A_REASON = 8
_NINES = bytes.maketrans(b"012345678", b"999999999")
_ZERO, _MINUS, _PLUS = b"0-+"


def shapes_of(values: pa.StringArray) -> pa.StringArray:
    text = bytes_of(values) + b"  "  # so that an empty last value has a first and a second byte
    data = np.frombuffer(text, np.uint8)
    shapes = np.frombuffer(bytearray(text).translate(_NINES), np.uint8)
    starts = offsets_of(values)[:-1].astype(np.intp)
    first = data.take(starts)
    starts += (first == _MINUS) | (first == _PLUS)
    shapes[starts[data.take(starts) == _ZERO]] = _ZERO
    if b"#" in text:  # the digit in #DIV/0! is part of a word
        shapes[[found.end() for found in re.finditer(rb"DIV/(?=0!)", text)]] = _ZERO
    return with_bytes(values, shapes)


def kind_of(shape: str) -> Kind:
    return "text" if len(shape) > _LONGEST_TYPED_VALUE else _kind_of(shape)


@lru_cache(maxsize=1 << 14)
def _kind_of(shape: str) -> Kind:
    if shape in MISSING:
        return "missing"
    if "9" not in shape and "0" not in shape:
        return "boolean" if shape.lower() in ("true", "false") else "text"
    if number := number_shape(shape):
        return "code" if number.is_code else "number"
    return "date" if date_shape(shape) else "text"


class ColumnEvidence:
    """What the values seen so far say about one column."""

    def __init__(self) -> None:
        self.has_values = False
        self._kind: Kind = "missing"
        self._shapes: set[str] = set()
        self._markers: set[str] = set()
        self._dates = DateEvidence()
        self._settled: Conversion | None = None

    def observe(self, values: pa.StringArray) -> None:
        if self._settled:
            return
        shapes = shapes_of(values)
        distinct = pc.unique(shapes).to_pylist()
        self.has_values |= distinct != [""]
        for shape in distinct:
            kind = kind_of(shape)
            if kind == "missing":
                self._markers.add(shape)
            elif kind in ("text", "code") or self._kind not in (kind, "missing"):
                self._settled = self._as_text(kind, shape, distinct, shapes, values)
                return
            else:
                self._kind = kind
                self._shapes.add(shape)
        if self._kind == "date":
            self._dates.observe(values, ignored=MISSING)

    def conversion(self, date_order: DateOrder | None, has_native_fractions: bool) -> Conversion:
        if self._settled or self._kind == "missing":
            return self._settled or Conversion(ColumnType.TEXT)
        if self._kind == "number":
            numbers = {shape: n for shape in self._shapes if (n := number_shape(shape))}
            conversion = read_numbers(numbers, has_native_fractions)
        elif self._kind == "date":
            conversion = self._dates.conversion(self._shapes, date_order)
        else:
            conversion = Conversion(ColumnType.BOOLEAN)
        markers = sorted(self._markers - {""})
        if not markers or conversion.type is ColumnType.TEXT:
            return conversion
        note = "; ".join(filter(None, [conversion.note, f"has NULL for {', '.join(markers)}"]))
        return Conversion(
            conversion.type, partial(_without_markers, markers, conversion.respell), note
        )

    def _as_text(
        self,
        kind: Kind,
        shape: str,
        distinct: list[str],
        shapes: pa.StringArray,
        values: pa.StringArray,
    ) -> Conversion:
        """Plain words need no reason. A column that is partly numbers or dates gets one."""
        kinds = (self._kind, *map(kind_of, distinct[:_SHAPES_WORTH_A_REASON]))
        expected = next((other for other in kinds if other in ("number", "date")), None)
        if kind != "code" and expected in (None, kind):
            return Conversion(ColumnType.TEXT)
        value = values[pc.index(shapes, shape).as_py()].as_py()[:_LONGEST_TYPED_VALUE]
        if kind == "code":
            return stays_text(f"{value!r} is a code, and would change as a number")
        return stays_text(f"{value!r} is not a {expected}")


def _without_markers(
    markers: list[str], respell: Respell | None, values: pa.StringArray
) -> pa.StringArray:
    values = pc.if_else(pc.is_in(values, pa.array(markers)), EMPTY, values)
    return respell(values) if respell else values
