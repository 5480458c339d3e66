"""Python's rows as a table, CSV or JSON.

A publisher's text stays text: it is never a terminal escape, markup or a spreadsheet formula.
"""

import csv
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from enum import StrEnum
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import msgspec

# A table's columns are sized on this many rows, so that a result of any length streams.
SIZING_ROWS = 1000
# A longer cell is printed whole, but does not widen its column.
MAX_COLUMN_WIDTH = 80

OutputRow = Sequence[Any]


class RowFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    PLAIN_CSV = "plain-csv"
    """Text is unchanged, even if a spreadsheet would run it as a formula."""
    JSON = "json"


_CENT = Decimal("0.01")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Patterns that Python and DuckDB read alike.
_SPACES = "[ \t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
FORMULA = rf"[\t\r]|{_SPACES}[=+\-@]"
SIGNED_NUMBER = rf"{_SPACES}[+-][0-9.,]*([0-9][eE][+-]?[0-9]+)?%?{_SPACES}"
_FORMULA_TEXT = re.compile(rf"(?!{SIGNED_NUMBER}\Z)(?:{FORMULA})")
encode_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def write_rows(
    columns: Sequence[str], rows: Iterable[OutputRow], form: RowFormat, stream: TextIO
) -> None:
    """Write rows as they come. JSON is a list of objects."""
    remaining = iter(rows)
    # A query that fails on its first rows then leaves no half-printed result.
    first = list(islice(remaining, SIZING_ROWS))
    if form is RowFormat.TABLE:
        _write_table(columns, first, remaining, stream)
    elif form is RowFormat.JSON:
        _write_objects(columns, chain(first, remaining), stream)
    else:
        _write_csv(chain([columns], first, remaining), form is RowFormat.CSV, stream)


def _write_table(
    columns: Sequence[str], first: list[OutputRow], rest: Iterator[OutputRow], stream: TextIO
) -> None:
    layout = []
    for index, name in enumerate(columns):
        values = [row[index] for row in first]
        width = max(len(_table_cell(value)) for value in [name, *values])
        is_number = any(type(value) in (int, float, Decimal) for value in values)
        layout.append((str.rjust if is_number else str.ljust, min(width, MAX_COLUMN_WIDTH)))
    rule = ["-" * width for _, width in layout]
    is_rounded = False
    for row in chain([columns, rule], first, rest):
        is_rounded = is_rounded or any(map(_has_more_than_cents, row))
        cells = zip(row, layout, strict=True)
        line = "  ".join(pad(_table_cell(value), width) for value, (pad, width) in cells)
        print(line.rstrip(), file=stream)
    if is_rounded:
        note = "The table rounds to two decimals. CSV, JSON and Parquet keep every digit."
        print(note, file=sys.stderr)


def _has_more_than_cents(value: object) -> bool:
    """A value below 1 is left whole: it is seldom money, and would lose all its meaning."""
    if not isinstance(value, Decimal) or not value.is_finite() or -1 < value < 1:
        return False
    return bool(f"{value:f}".partition(".")[2][2:].strip("0"))


def _table_cell(value: Any) -> str:
    if _has_more_than_cents(value):
        return f"{value.quantize(_CENT, ROUND_HALF_UP, Context(MAX_PREC)):f}"
    if isinstance(value, Decimal) and "." in (digits := f"{value:f}"):
        whole, _, fraction = digits.partition(".")
        return f"{whole}.{fraction[:2]}{fraction[2:].rstrip('0')}"
    return printable(as_text(value))


def _write_csv(rows: Iterable[OutputRow], guards_formulas: bool, stream: TextIO) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str):
            return "'" + value if guards_formulas and _FORMULA_TEXT.match(value) else value
        return value if value is None or type(value) in (int, float) else as_text(value)

    lines: Iterable[Iterable[Any]] = (map(cell, row) for row in rows)
    if stream.isatty():
        lines = ([printable(as_text(each)) for each in line] for line in lines)
    csv.writer(_UnixLines(stream)).writerows(lines)


class _UnixLines(NamedTuple):
    """A writer that is told to end rows with LF alone leaves a cell's CR unquoted."""

    stream: TextIO

    def write(self, row: str) -> None:
        self.stream.write(row.removesuffix("\r\n") + "\n")


def _write_objects(columns: Sequence[str], rows: Iterator[OutputRow], stream: TextIO) -> None:
    keys = distinct(columns)
    opening = "[\n"
    for row in rows:
        record = dict(zip(keys, map(_json_cell, row), strict=True))
        stream.write(opening + encode_json(record).decode())
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]", file=stream)


def _json_cell(value: Any) -> object:
    match value:
        case None | str() | int():
            return value
        # JSON has no NaN or infinity, and null would pass for a missing value.
        case float() | Decimal() if not math.isfinite(value) and not Decimal(value).is_finite():
            return str(Decimal(value))
        case list() | tuple():
            return [_json_cell(item) for item in value]
        case dict():
            return {as_text(key): _json_cell(item) for key, item in value.items()}
        case bytes() | memoryview():
            return as_text(value)
        case _:
            return value


def distinct(names: Sequence[str]) -> list[str]:
    """An object holds each key once, so a join's second `id` becomes `id_2`."""
    keys: dict[str, None] = {}
    for name in names:
        key, copy = name, 1
        while key in keys or (copy > 1 and key in names):
            copy += 1
            key = f"{name}_{copy}"
        keys[key] = None
    return list(keys)


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case Decimal():
            return f"{value:f}"
        case bool() | list() | tuple() | dict():
            return encode_json(_json_cell(value)).decode()
        case bytes() | memoryview():
            return "\\x" + value.hex()
        case _:
            return str(value)


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
