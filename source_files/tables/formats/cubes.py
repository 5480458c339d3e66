"""Statistical cubes, in JSON-stat and PC-Axis: a row for each cell, with its labels and codes."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from source_files.decode import declared_encoding, detect_encoding, open_utf8
from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.tables.arrays import size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.options import MAX_REPEATED_BYTES, FieldType, ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import RATIO_APPLIES_ABOVE_BYTES, SourceFile

_CHUNK_CELLS = 20_000
_CHUNK_BYTES = 8 << 20
# A keyword with a language in brackets is a translation, and keeps those in its key.
_PX_STATEMENT = re.compile(r'\s*((?:[^="]|"[^"]*")++)=((?:[^;"]|"[^"]*")*+);')
_PX_VALUE = re.compile(r'[^\s,;"]+')


class Dimension(NamedTuple):
    """Its lists have an item for each category, or none."""

    name: str
    labels: list[str]
    codes: list[str]
    units: list[str]


def is_json_stat(value: Any) -> bool:
    dimensions = value.get("dimension") if isinstance(value, dict) and "value" in value else None
    return isinstance(dimensions, dict) and ("size" in value or "size" in dimensions)


def read_json_stat(dataset: dict[str, Any], builder: TableBuilder) -> SourceTable:
    """Values and statuses are listed in full, or by position. One status may stand for all."""
    values, status = dataset["value"], dataset.get("status") or {}
    try:
        stated = dataset["dimension"]
        dimensions = [_dimension(key, stated[key]) for key in dataset.get("id") or stated["id"]]
        if isinstance(values, list):
            _check_count(len(values), dimensions, builder)
        cells = values.items() if isinstance(values, dict) else enumerate(values)
        rows = ((n, "" if v is None else str(v), _status_at(status, int(n))) for n, v in cells)
        return _table(dimensions, rows, ["value", "status"], builder)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise SourceError(f"{builder.place}: is not valid JSON-stat: {error!r}") from None


def _dimension(key: str, stated: dict[str, Any]) -> Dimension:
    labels = stated["category"].get("label", {})
    index = stated["category"].get("index") or [*labels]
    codes = sorted(index, key=index.__getitem__) if isinstance(index, dict) else index
    units = stated["category"].get("unit") or {}
    return Dimension(
        key,
        [str(labels.get(code, code)) for code in codes],
        list(map(str, codes)),
        [_unit_in_words(units.get(code)) for code in codes],
    )


def _unit_in_words(unit: Any) -> str:
    """The format leaves the keys open. Statistics Norway and Sweden write `base`."""
    words = (
        (unit.get(key) for key in ("label", "base", "symbol")) if isinstance(unit, dict) else [unit]
    )
    return str(next(filter(None, words), ""))


def _status_at(status: Any, position: int) -> str:
    if isinstance(status, dict):
        return status.get(str(position)) or ""
    return status if isinstance(status, str) else status[position if len(status) > 1 else 0] or ""


def read_pc_axis(file: SourceFile, options: ReadOptions) -> list[SourceTable]:
    builder = TableBuilder(file.name, options)
    encoding = detect_encoding(file, options.encoding or declared_encoding(file))
    with io.TextIOWrapper(open_utf8(file, encoding), "utf-8") as lines:
        head, rest = [], ""
        for line in lines:
            if data := re.match(r"\s*DATA\s*=", line):
                rest = line[data.end() :]
                break
            head.append(line)
        stated = {key.strip(): _px_list(text) for key, text in _PX_STATEMENT.findall("".join(head))}
        names = [*stated.get("STUB", ()), *stated.get("HEADING", ())]
        if not names or any(key.startswith("KEYS") for key in stated):
            raise UnsupportedFormatError(
                f"{file.name}: is a PC-Axis cube of a kind that is not read"
            )
        contents = stated.get("CONTVARIABLE", [""])[0]
        with_units = contents if contents in names else names[0]
        dimensions = [_px_dimension(name, stated, name == with_units) for name in names]
        texts = chain.from_iterable(map(_PX_VALUE.findall, chain([rest], lines)))
        values = ("0" if text == "-" else text for text in texts)  # The format's sign for nil.
        table = _table(dimensions, enumerate(islice(values, _size(dimensions))), ["value"], builder)
        _check_count(table.row_count + sum(1 for _ in values), dimensions, builder)
    return [table]


def _px_dimension(name: str, stated: dict[str, list[str]], has_units: bool) -> Dimension:
    """A cube has one unit, or one for each category of the dimension that says what is counted."""
    labels, shared = stated.get(f'VALUES("{name}")', []), stated.get("UNITS", [])
    units = ["".join(stated.get(f'UNITS("{label}")', shared)) for label in labels if has_units]
    return Dimension(name, labels, stated.get(f'CODES("{name}")', []), units)


def _px_list(text: str) -> list[str]:
    """A long item is cut into quoted pieces, with no comma between them."""
    return re.findall(r'"([^"]*)"', re.sub(r'"\s*\n\s*"', "", text))


def _size(dimensions: Sequence[Dimension]) -> int:
    return prod(len(dimension.labels) for dimension in dimensions)


def _check_count(count: int, dimensions: Sequence[Dimension], builder: TableBuilder) -> None:
    if count != (size := _size(dimensions)):
        raise SourceError(f"{builder.place}: has {count:,} values for a cube of {size:,} cells")


def _table(
    dimensions: Sequence[Dimension], cells: Iterator[Any], headers: list[str], builder: TableBuilder
) -> SourceTable:
    """A cell is its position, in which the last dimension runs fastest, and a text per header."""
    columns, types = [], dict[str, FieldType]()
    for axis, (name, labels, codes, _) in enumerate(dimensions):
        columns.append((name, axis, pa.array(labels, pa.string())))
        if len(codes) == len(labels) and codes != labels:
            columns.append((f"{name} code", axis, pa.array(codes, pa.string())))
            types[f"{name} code"] = "string"
    units: list[tuple[str, int, pa.StringArray]] = []
    for axis, dimension in enumerate(dimensions):
        if any(dimension.units):
            is_taken = units or any(each.name.lower() == "unit" for each in dimensions)
            name = f"{dimension.name} unit" if is_taken else "unit"
            units.append((name, axis, pa.array(dimension.units, pa.string())))
            types[name] = "string"
    builder.options = replace(builder.options, field_types=builder.options.field_types | types)
    shape = [len(dimension.labels) for dimension in dimensions]
    longest = sum(max(map(len, texts), default=0) for _, *lists in dimensions for texts in lists)
    size = 0
    while chunk := list(islice(cells, min(_CHUNK_CELLS, _CHUNK_BYTES // (longest + 1) + 1))):
        positions, *texts = zip(*chunk, strict=True)
        indices = np.unravel_index(np.array(positions, np.int64), shape)
        batch = [values.take(indices[axis]) for _, axis, values in (*columns, *units)]
        batch[len(columns) : len(columns)] = (pa.array(each, pa.string()) for each in texts)
        builder.add(list(map(builder.tidy, batch)))
        size += sum(map(size_of, batch))
        if size > max(RATIO_APPLIES_ABOVE_BYTES, MAX_REPEATED_BYTES * builder.row_count):
            raise LimitError(
                f"{builder.place}: its labels take over {MAX_REPEATED_BYTES:,} bytes on each row"
            )
    builder.fractions.add(len(columns))
    return builder.finish([*(c[0] for c in columns), *headers, *(unit[0] for unit in units)])
