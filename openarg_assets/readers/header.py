"""Finds the header among a grid's first rows: under any titles, and perhaps several rows tall."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from openarg_assets.readers.column_types import MISSING, kind_of
from openarg_assets.readers.shapes import shape_of
from openarg_assets.readers.table import Row

_MAX_HEADER_ROWS = 4
_ROWS_BELOW = 10
_YEAR = re.compile(r"(18|19|20|21)\d\d")


class Header(NamedTuple):
    start: int
    """Rows before this one are titles."""
    end: int
    """The first row of data."""
    cells: list[str]


def find_header(rows: Sequence[Row]) -> Header:
    """`rows` are the first that are not blank, with their cells stripped."""
    start = _first_row_of_table(rows)
    if _is_data(rows, start):
        if not (start and _is_next(rows, start) and len(rows[start - 1].cells) > 1):
            return Header(start, start, [""] * max(len(row.cells) for row in rows[start:]))
        if _is_data(rows, start - 1):
            return Header(0, 0, [""] * max(len(row.cells) for row in rows))
        start -= 1  # a header that is mostly blank
    end = start + 1
    while end - start < _MAX_HEADER_ROWS and _is_subheader(rows, start, end):
        end += 1
    while end - start < _MAX_HEADER_ROWS and _is_group_row(rows, start - 1):
        start -= 1
    return Header(start, end, _joined([row.cells for row in rows[start:end]]))


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _first_row_of_table(rows: Sequence[Row]) -> int:
    counts = [filled(row.cells) for row in rows]
    wide = sorted(count for count in counts if count > 1)
    if not wide or (len(wide) == 1 and counts[-1] == 1):
        return _first_row_of_list(rows) if counts[0] == 1 else 0
    usual = wide[(len(wide) - 1) * 3 // 4]
    for index, count in enumerate(counts):
        if count >= usual or (count > usual / 2 and not _is_preamble(rows, index, usual)):
            return index
    raise AssertionError("some row has the usual number of cells")


def _first_row_of_list(rows: Sequence[Row]) -> int:
    """In a single column, only a blank row near the top tells titles from the header."""
    gaps = [index for index in range(1, len(rows)) if not _is_next(rows, index)]
    is_titled = gaps and gaps[0] <= _MAX_HEADER_ROWS < len(rows) - len(gaps)
    return gaps[0] if is_titled and not any(_has_values(row) for row in rows[: gaps[0] + 1]) else 0


def _is_preamble(rows: Sequence[Row], index: int, usual: int) -> bool:
    """Whether a row such as `Updated:, 2024-05-01` has a full header somewhere below it."""
    cells = rows[index].cells
    for later in range(index + 1, min(len(rows), index + _ROWS_BELOW)):
        if filled(rows[later].cells) >= usual:
            is_apart = rows[later].line - rows[index].line > later - index
            is_caption = next(filter(None, cells)).endswith(":")
            return (is_caption or is_apart or not cells[-1] or len(cells) < usual) and (
                not _has_values(rows[later]) and (is_caption or _heads_values(rows, later))
            )
    return False


def _is_value(cell: str) -> bool:
    return kind_of(shape_of(cell)) in ("number", "date")


def _is_period(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell)) or kind_of(shape_of(cell)) == "date"


def _has_values(row: Row) -> bool:
    return any(map(_is_value, row.cells))


def _below(rows: Sequence[Row], index: int, column: int) -> list[str]:
    following = (row.cells for row in rows[index + 1 : index + 1 + _ROWS_BELOW])
    return [cells[column] for cells in following if column < len(cells) and cells[column]]


def _heads_values(rows: Sequence[Row], index: int) -> bool:
    """Whether the row has a word above numbers or dates, or a year above other numbers."""
    for column, cell in enumerate(rows[index].cells):
        if cell in MISSING or not any(map(str.isalnum, cell)):
            continue
        is_period = _is_period(cell)
        if is_period or not _is_value(cell):
            below = _below(rows, index, column)
            unlike = sum(_is_value(b) and not (is_period and _is_period(b)) for b in below)
            if unlike > len(below) / 2:
                return True
    return False


def _is_data(rows: Sequence[Row], index: int) -> bool:
    """Whether the row holds values like those below it. Years and 1, 2, 3 are often headings."""
    cells = rows[index].cells
    values = list(filter(_is_value, cells))
    if not values or _heads_values(rows, index):
        return False
    if len(values) > 2 and len(values) < len(cells) and all(map(str.isdigit, values)):
        return any(int(b) - int(a) != 1 for a, b in pairwise(values))
    if all(map(_is_period, values)):
        columns = (column for column, cell in enumerate(cells) if _is_period(cell))
        return any(_is_period(cell) for column in columns for cell in _below(rows, index, column))
    return True


def _is_next(rows: Sequence[Row], index: int) -> bool:
    return rows[index].line == rows[index - 1].line + 1


def _is_subheader(rows: Sequence[Row], start: int, index: int) -> bool:
    """Whether the row names columns that the rows above it leave blank, under a merged cell."""
    if index >= len(rows) - 1 or not _is_next(rows, index):
        return False
    above, cells = rows[index - 1].cells, rows[index].cells
    pairs = list(zip(above, cells, strict=False))
    first = next(column for column, cell in enumerate(above) if cell)
    return (
        any(lower and not upper for upper, lower in pairs[first:])
        and filled(cells) > 1
        and all(_is_period(cell) for cell in cells if _is_value(cell))
        and _heads_values(rows, index)
        and (index > start + 1 or not all(cells) or not _has_values(rows[index]))
    )


def _is_group_row(rows: Sequence[Row], index: int) -> bool:
    """Whether the row above the header groups its columns, or names those that it leaves blank."""
    if index < 0 or not _is_next(rows, index + 1):
        return False
    cells, lower = rows[index].cells, rows[index + 1].cells
    if len(cells) != len(lower) or filled(cells) < 2 or next(filter(None, cells)).endswith(":"):
        return False
    names_a_blank = any(upper and not cell for upper, cell in zip(cells, lower, strict=True))
    return names_a_blank or len(set(lower)) < len(lower)


def _joined(levels: list[list[str]]) -> list[str]:
    """One header per column, such as `Women / 2020`. A merged cell heads the blanks after it."""
    if len(levels) == 1:
        return levels[0]
    headers: list[str] = []
    previous = [""] * len(levels)
    for column in range(max(map(len, levels))):
        own = [level[column] if column < len(level) else "" for level in levels]
        first = next((depth for depth, cell in enumerate(own) if cell), 0)
        previous = previous[:first] + own[first:]
        headers.append(" / ".join(filter(None, previous)))
    return headers
