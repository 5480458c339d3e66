"""Flatten a run of JSON elements into `stated_*` tables, a column at a time.

Numbers keep their exact digits: they are never parsed here. Each step first asks, at the speed of
C, whether anything is unusual, and only then looks at single values.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from types import NoneType
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hospital_lakehouse.findings import Inspection
from hospital_lakehouse.readers.json_scan import count_keys
from hospital_lakehouse.readers.json_shapes import OFF_SCHEMA_KEYS, PATHS, Kind, Shape
from hospital_lakehouse.readers.reading import no_text, ordinals_within, split_modifiers, tidy

# A number with a fraction arrives as the bytes of its digits, which tells it from a string.
DECODER = msgspec.json.Decoder(float_hook=str.encode)
_NUMBER_TYPES = {bytes, int, NoneType}
_TEXT_TYPES = {str, NoneType}


def as_text(value: object) -> str | None:
    """Any decoded value as the text that stood for it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    return json.dumps(value, ensure_ascii=False, default=bytes.decode)


@dataclass
class _Rows:
    """The objects of one table, with their ordinals from the root down."""

    ordinals: dict[str, NDArray[np.int64]]
    columns: dict[str, pa.Array] = field(default_factory=dict)
    malformed: dict[int, str] = field(default_factory=dict)

    def place(self, row: int) -> tuple[int, str]:
        numbers = [int(ordinal[row]) for ordinal in self.ordinals.values()]
        return numbers[0], PATHS[list(self.ordinals)[-1]].format(*numbers)

    def table(self) -> pa.Table:
        positions = next(iter(self.ordinals.values()))
        reasons = map(self.malformed.get, range(len(positions))) if self.malformed else None
        malformed = pa.array(reasons, pa.string()) if reasons else no_text(len(positions))
        return pa.table(
            {"source_position": positions, **self.ordinals, **self.columns, "malformed": malformed}
        )


class Flattener:
    def __init__(self, inspection: Inspection, generation: int) -> None:
        self._inspection = inspection
        self._generation = generation

    def tables(
        self, shape: Shape, elements: Sequence[msgspec.Raw], array: bytes, first: int
    ) -> dict[str, pa.Table]:
        """`array` holds the `elements`, the first of which has the ordinal `first`."""
        root = _Rows({shape.ordinal: np.arange(first, first + len(elements))})
        self._found = {shape.table: root}
        self._keys_read = 0
        self._may_have_nulls = b"null" in array
        self._read(shape, DECODER.decode(array), root)
        # Decoding keeps the last of a repeated key, and would lose the others unseen.
        if self._keys_read != count_keys(array):
            for row, element in enumerate(elements):
                if key := _contradicted_key(bytes(element)):
                    root.malformed[row] = f"{key} appears twice in one object, with two values"
        return {name: rows.table() for name, rows in self._found.items()}

    def _read(self, shape: Shape, objects: list[Any], rows: _Rows) -> None:
        if set(map(type, objects)) - {dict}:
            for row, value in enumerate(objects):
                if not isinstance(value, dict):
                    rows.malformed[row] = f"{as_text(value) or 'null':.60} is not a JSON object"
                    objects[row] = {}
        self._keys_read += sum(map(len, objects))
        keys: set[str] = set().union(*objects)
        for key in sorted(keys - shape.keys):
            keys.add(self._respell(key, shape, objects, rows))
        for key in sorted(keys & shape.keys) if self._may_have_nulls else ():
            nulls = [row for row, found in enumerate(objects) if found.get(key, 0) is None]
            self._note("empty_json_value", rows, nulls, key)
        for key, kind in shape.fields.items():
            values = list(map(dict.get, objects, repeat(key))) if key in keys else None
            column = self._column(key, kind, values, rows, len(objects))
            rows.columns[shape.columns.get(key, key)] = column
        rows.columns |= dict.fromkeys(shape.csv_only, no_text(len(objects)))
        for key, child in shape.children.items():
            values = list(map(dict.get, objects, repeat(key)))
            if child.table:
                self._read_array(key, child, values, rows)
            else:
                self._read(child, [_sole(value) for value in values], rows)

    def _read_array(self, key: str, shape: Shape, arrays: list[Any], parent: _Rows) -> None:
        if set(map(type, arrays)) - {list, NoneType}:
            for row, value in enumerate(arrays):
                if isinstance(value, dict):
                    self._note("wrong_json_type", parent, [row], key)
                    arrays[row] = [value]
                elif value and not isinstance(value, list):
                    parent.malformed[row] = f"{key} is {as_text(value):.60}, and not an array"
                    arrays[row] = None
        if [] in arrays:
            empty = [row for row, value in enumerate(arrays) if value == []]
            self._note("empty_json_value", parent, empty, key)
        counts = np.array([len(array) if array else 0 for array in arrays], np.int64)
        ordinals = {name: np.repeat(own, counts) for name, own in parent.ordinals.items()}
        rows = self._found[shape.table] = _Rows(
            {**ordinals, shape.ordinal: ordinals_within(counts)}
        )
        self._read(shape, list(chain.from_iterable(filter(None, arrays))), rows)

    def _respell(self, key: str, shape: Shape, objects: list[dict[str, Any]], rows: _Rows) -> str:
        """Move a key's values to CMS's spelling of it, if there is one."""
        having = [row for row, found in enumerate(objects) if key in found]
        folded = key.strip().lower()
        known = folded if folded in shape.keys else OFF_SCHEMA_KEYS.get(folded, folded)
        if known not in shape.keys:
            self._note("unknown_key", rows, having, key)
            return key
        self._note("off_schema_key", rows, having, key)
        for row in having:
            value, standing = objects[row].pop(key), objects[row].get(known)
            if shape.fields.get(known) is Kind.MODIFIERS and isinstance(value, str):
                value = split_modifiers(value) or None  # CMS gives this key no type to break
            if standing is None:
                objects[row][known] = value
            elif value and value != standing:
                rows.malformed[row] = f"{key} and {known} are both given, with two values"
        return known

    def _column(
        self, key: str, kind: Kind, values: list[Any] | None, rows: _Rows, length: int
    ) -> pa.Array:
        if kind is Kind.MODIFIERS:
            return self._modifier_lists(key, values or [None] * length, rows)
        if values is None:
            return no_text(length)
        is_number = kind is Kind.NUMBER or (kind is Kind.UNIT and self._generation == 3)
        expected = _NUMBER_TYPES if is_number else _TEXT_TYPES
        types = set(map(type, values))
        if types - expected:
            odd = [row for row, value in enumerate(values) if type(value) not in expected]
            self._note("wrong_json_type", rows, odd, key)
        if types - {str, bytes, int, NoneType}:
            values = list(map(as_text, values))
        elif int in types:
            values = [str(value) if type(value) is int else value for value in values]
        stated = pa.array(values, pa.string())
        if types <= _NUMBER_TYPES:
            return stated
        column = tidy(stated)
        if column.null_count > stated.null_count:
            blank = pc.and_(column.is_null(), stated.is_valid())
            self._note("empty_json_value", rows, pc.indices_nonzero(blank), key)
        if kind in (Kind.UPPER_CHOICE, Kind.LOWER_CHOICE):
            recased = (pc.ascii_upper if kind is Kind.UPPER_CHOICE else pc.ascii_lower)(column)
            odd = pc.indices_nonzero(pc.not_equal(recased, stated))
            self._note("json_value_case", rows, odd, key)
        return pc.if_else(column.is_valid(), stated, column) if kind is Kind.MODIFIER else column

    def _modifier_lists(self, key: str, values: list[Any], rows: _Rows) -> pa.Array:
        for row, value in enumerate(values):
            if value is None:
                continue
            is_array = isinstance(value, list)
            if not is_array or set(map(type, value)) - {str}:
                self._note("wrong_json_type", rows, [row], key)
            texts = [as_text(code) or "" for code in (value if is_array else [value])]
            parts = texts if is_array else split_modifiers(texts[0])
            values[row] = [code for code in parts if code.strip()]
            if not parts or len(values[row]) < len(parts):
                self._note("empty_json_value", rows, [row], key)
        return pa.array(values, pa.list_(pa.string()))

    def _note(self, code: str, rows: _Rows, where: Sequence[int] | pa.Array, key: str) -> None:
        if len(where):
            self._inspection.note(code, (rows.place(int(row)) for row in where), len(where), key)


def _contradicted_key(element: bytes) -> str | None:
    contradicted = []

    def merge(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
        merged: dict[str, object] = {}
        contradicted.extend(key for key, value in pairs if merged.setdefault(key, value) != value)
        return merged

    json.loads(element, object_pairs_hook=merge, parse_float=str, parse_int=str)
    return contradicted[0] if contradicted else None


def _sole(value: Any) -> Any:
    """An optional object, which some hospitals wrap in an array."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value or {}
