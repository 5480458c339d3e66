"""Flatten a run of JSON elements into `stated_*` tables, a column at a time.

Numbers keep their exact digits: they are never parsed here. Each step first asks, at the speed of
C, whether anything is unusual, and only then looks at single values.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from types import NoneType
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.batches import (
    Numbers,
    is_filled,
    no_text,
    ordinals_within,
    sparse_text,
    split_modifiers,
    tidy,
)
from hospital_lakehouse.readers.fillers import without_fillers
from hospital_lakehouse.readers.json.scan import count_keys
from hospital_lakehouse.readers.json.shapes import GROUP, ITEM, OFF_SCHEMA_KEYS, PATHS, Kind, Shape

# A number with a fraction arrives as the bytes of its digits, which tells it from a string.
DECODER = msgspec.json.Decoder(float_hook=str.encode)
EXACT_TEXTS = msgspec.json.Decoder(list[msgspec.Raw])
_NUMBER_TYPES = {bytes, int, NoneType}
_TEXT_TYPES = {str, NoneType}
_ABSENT: tuple[Numbers, list[Any]] = (np.empty(0, np.int64), [])


def as_text(value: object) -> str | None:
    """Any decoded value as the text that stood for it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    return json.dumps(value, ensure_ascii=False, default=bytes.decode)


class _Rows(msgspec.Struct):
    """The objects of one table, with their ordinals from the root down."""

    ordinals: dict[str, Numbers]
    columns: dict[str, pa.Array] = {}
    malformed: dict[int, str] = {}

    def place(self, row: int) -> tuple[int, str]:
        numbers = [int(ordinal[row]) for ordinal in self.ordinals.values()]
        return numbers[0], PATHS[list(self.ordinals)[-1]].format(*numbers)

    def table(self) -> pa.Table:
        positions = next(iter(self.ordinals.values()))
        malformed = sparse_text(self.malformed, len(positions))
        return pa.table(
            {"source_position": positions, **self.ordinals, **self.columns, "malformed": malformed}
        )


class Flattener:
    def __init__(self, inspection: Inspection, generation: int) -> None:
        self._inspection = inspection
        self._generation = generation

    def tables(
        self, shape: Shape, elements: list[Any], array: bytes, first: int
    ) -> dict[str, pa.Table]:
        """`elements` were decoded from the end of `array`, and are numbered from `first`."""
        root = _Rows({shape.ordinal: np.arange(first, first + len(elements))})
        self._found = {shape.table: root}
        self._keys_read = 0
        self._read(shape, elements, root)
        if shape is ITEM:
            self._move_modifiers_to_groups(root, first)
        # Decoding keeps the last of a repeated key, and would lose the others unseen.
        if self._keys_read != count_keys(array):
            for row, text in enumerate(EXACT_TEXTS.decode(array)[-len(elements) :]):
                if key := _contradicted_key(bytes(text)):
                    root.malformed[row] = f"{key} appears twice in one object, with two values"
        return {name: rows.table() for name, rows in self._found.items()}

    def _move_modifiers_to_groups(self, items: _Rows, first: int) -> None:
        """An item's modifiers apply to each of its groups, ahead of the group's own."""
        stated = items.columns.pop("modifier_code")
        having = pc.indices_nonzero(pc.list_value_length(stated)).to_numpy()
        if not len(having):
            return
        self._note("modifier_on_item", items, having, "")
        groups = self._found[GROUP.table]
        inherited = stated.take(groups.ordinals[ITEM.ordinal] - first).to_pylist()
        own = (codes or [] for codes in groups.columns["modifier_codes"].to_pylist())
        merged = [
            [code for code in of_item or [] if code not in of_group] + of_group
            for of_item, of_group in zip(inherited, own, strict=True)
        ]
        groups.columns["modifier_codes"] = pa.array(merged, stated.type)

    def _read(self, shape: Shape, objects: list[Any], rows: _Rows) -> None:
        if set(map(type, objects)) - {dict}:
            for row, value in enumerate(objects):
                if not isinstance(value, dict):
                    rows.malformed[row] = f"{as_text(value) or 'null':.60} is not a JSON object"
                    objects[row] = {}
        by_key = _values_by_key(objects)
        self._keys_read += sum(len(having) for having, _ in by_key.values())
        odd = sorted(by_key.keys() - shape.keys)
        moved = [self._respell(key, shape, objects, by_key[key][0], rows) for key in odd]
        if any(moved):
            by_key = _values_by_key(objects)
        for key, kind in shape.fields.items():
            having, values = by_key.get(key, _ABSENT)
            column = self._column(key, kind, values, rows, having)
            name = shape.columns.get(key, key)
            column, fillers = without_fillers(name, column)
            self._note("filler_for_blank", rows, having[fillers], key)
            rows.columns[name] = _spread(column, having, len(objects))
        rows.columns |= dict.fromkeys(shape.csv_only, no_text(len(objects)))
        for key, child in shape.children.items():
            having, values = by_key.get(key, _ABSENT)
            if not all(values):
                self._note("empty_json_value", rows, having[[not value for value in values]], key)
            if child.table:
                self._read_array(key, child, values, rows, having)
            else:
                self._read(child, [_unwrapped(found.get(key)) for found in objects], rows)

    def _read_array(
        self, key: str, shape: Shape, arrays: list[Any], parent: _Rows, having: Numbers
    ) -> None:
        if set(map(type, arrays)) - {list}:
            for index, (row, value) in enumerate(zip(having.tolist(), arrays, strict=True)):
                if value and isinstance(value, dict):
                    self._note("wrong_json_type", parent, [row], key)
                    arrays[index] = [value]
                elif not isinstance(value, list):
                    arrays[index] = []
                    if value:
                        parent.malformed[row] = f"{key} is {as_text(value):.60}, and not an array"
        counts = np.fromiter(map(len, arrays), np.int64, len(arrays))
        ordinals = {name: np.repeat(own[having], counts) for name, own in parent.ordinals.items()}
        rows = self._found[shape.table] = _Rows(ordinals | {shape.ordinal: ordinals_within(counts)})
        self._read(shape, list(chain.from_iterable(arrays)), rows)

    def _respell(
        self, key: str, shape: Shape, objects: list[dict[str, Any]], having: Numbers, rows: _Rows
    ) -> bool:
        """Move a key's values to CMS's spelling of it, if there is one."""
        folded = key.strip().lower()
        known = folded if folded in shape.keys else OFF_SCHEMA_KEYS.get(folded, "")
        if known not in shape.keys:
            self._note("unknown_key", rows, having, key)
            return False
        self._note("off_schema_key", rows, having, key)
        for row in having.tolist():
            value, standing = objects[row].pop(key), objects[row].get(known)
            if shape.fields.get(known) is Kind.MODIFIERS and isinstance(value, str):
                value = split_modifiers(value) or None  # CMS gives this key no type to break
            if standing is None:
                objects[row][known] = value
            elif value and value != standing:
                rows.malformed[row] = f"{key} and {known} are both given, with two values"
        return True

    def _column(
        self, key: str, kind: Kind, values: list[Any], rows: _Rows, having: Numbers
    ) -> pa.Array:
        if kind is Kind.MODIFIERS:
            return self._modifier_lists(key, values, rows, having)
        if not values:
            return no_text(0)
        is_number = kind is Kind.NUMBER or (kind is Kind.UNIT and self._generation == 3)
        expected = _NUMBER_TYPES if is_number else _TEXT_TYPES
        types = set(map(type, values))
        if types - expected:
            odd = [type(value) not in expected for value in values]
            self._note("wrong_json_type", rows, having[odd], key)
        if types - {str, bytes, int, NoneType}:
            values = list(map(as_text, values))
        elif int in types:
            values = [str(value) if type(value) is int else value for value in values]
        stated = pa.array(values, pa.binary()).view(pa.string())  # all of it is UTF-8 already
        column = stated if types <= _NUMBER_TYPES else tidy(stated)
        if column.null_count:
            self._note("empty_json_value", rows, having[~is_filled(column)], key)
        if kind in (Kind.UPPER_CHOICE, Kind.LOWER_CHOICE):
            recased = (pc.ascii_upper if kind is Kind.UPPER_CHOICE else pc.ascii_lower)(column)
            odd = pc.indices_nonzero(pc.not_equal(recased, stated)).to_numpy()
            self._note("json_value_case", rows, having[odd], key)
        return pc.if_else(column.is_valid(), stated, column) if kind is Kind.MODIFIER else column

    def _modifier_lists(
        self, key: str, values: list[Any], rows: _Rows, having: Numbers
    ) -> pa.Array:
        lists = []
        for row, value in zip(having.tolist(), values, strict=True):
            is_array = isinstance(value, list)
            if value is not None and (not is_array or set(map(type, value)) - {str}):
                self._note("wrong_json_type", rows, [row], key)
            texts = [as_text(code) or "" for code in (value if is_array else [value])]
            parts = texts if is_array else split_modifiers(texts[0])
            lists.append([code for code in parts if code.strip()])
            if not parts or len(lists[-1]) < len(parts):
                self._note("empty_json_value", rows, [row], key)
        return pa.array(lists, pa.list_(pa.string()))

    def _note(self, code: str, rows: _Rows, where: Sequence[int] | Numbers, key: str) -> None:
        if len(where):
            self._inspection.note(code, map(rows.place, where), len(where), key)


def _values_by_key(objects: list[dict[str, Any]]) -> dict[str, tuple[Numbers, list[Any]]]:
    """For each key, the rows that have it and their values. An absent key costs nothing."""
    # Lay all entries end to end, each with its row, a number for its key, and its value.
    counts = np.fromiter(map(len, objects), np.int64, len(objects))
    row_of = np.repeat(np.arange(len(objects)), counts)
    numbering: dict[str, int] = defaultdict(count().__next__)
    numbers = map(numbering.__getitem__, chain.from_iterable(objects))
    key_of = np.fromiter(numbers, np.int32, len(row_of))
    values = np.fromiter(chain.from_iterable(map(dict.values, objects)), object, len(row_of))
    # Then group them by key. On a narrow type, numpy's stable sort is a radix sort.
    order = np.argsort(key_of.astype(np.min_scalar_type(len(numbering))), kind="stable")
    entries = np.split(order, np.cumsum(np.bincount(key_of)))
    return {key: (row_of[entries[n]], values[entries[n]].tolist()) for key, n in numbering.items()}


def _spread(column: pa.Array, having: Numbers, length: int) -> pa.Array:
    """The values in the rows that have them, and NULL in the others."""
    if len(having) in (0, length):
        return column if len(having) else pa.nulls(length, column.type)
    places = np.full(length, -1)
    places[having] = np.arange(len(having))
    return column.take(pa.array(places, mask=places < 0))


def _contradicted_key(element: bytes) -> str | None:
    """The first key that one object gives twice, with two values."""
    contradicted: list[str] = []

    def merge(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
        merged: dict[str, object] = {}
        for key, value in pairs:
            if merged.setdefault(key, value) != value:
                contradicted.append(key)
        return merged

    json.loads(element, object_pairs_hook=merge, parse_float=str, parse_int=str)
    return contradicted[0] if contradicted else None


def _unwrapped(value: Any) -> Any:
    """An optional object, which some hospitals wrap in an array."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value or {}
