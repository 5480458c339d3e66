"""Finds the header among a grid's first rows: under any titles, and perhaps several rows tall."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from source_files.tables.layout.cells import filled, is_period, is_value
from source_files.tables.table import Row
from source_files.tables.typing.evidence import MISSING

_MAX_HEADER_ROWS = 4
_ROWS_BELOW = 10
_NO_DATA = re.compile(r"\W+|\w[/.]\w\.?")  # -, ///, s/d, n.a.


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


def is_units_row(rows: Sequence[Row], index: int) -> bool:
    """Whether the row under the header has only words, such as `kg`, and only above numbers."""
    if index >= len(rows) - 1:
        return False
    cells = rows[index].cells
    if all(cell[0] + cell[-1] in ("()", "[]") or cell.startswith("---") for cell in cells if cell):
        return filled(cells) > 1 and not _has_values(rows[index])
    return (
        not cells[0]
        and bool(rows[index + 1].cells[0])
        and not any(is_value(cell) or cell in MISSING for cell in cells if cell)
        and all(any(map(is_value, _below(rows, index, n))) for n, cell in enumerate(cells) if cell)
    )


def _first_row_of_table(rows: Sequence[Row]) -> int:
    counts = [filled(row.cells) for row in rows]
    wide = sorted(count for count in counts if count > 1)
    if not wide or (len(wide) == 1 and counts[-1] == 1):
        return _first_row_of_list(rows) if counts[0] == 1 else 0
    usual = wide[(len(wide) - 1) * 3 // 4]
    for index, count in enumerate(counts):
        cells = rows[index].cells
        lacks_only_a_corner = count == usual - 1 and not cells[0] and cells[-1]
        if (count > usual / 2 or lacks_only_a_corner) and not _is_preamble(rows, index, usual):
            return index
    return 0


def _first_row_of_list(rows: Sequence[Row]) -> int:
    """In a single column, only a blank row near the top tells titles from the header."""
    gaps = [index for index in range(1, len(rows)) if not _is_next(rows, index)]
    is_titled = gaps and gaps[0] <= _MAX_HEADER_ROWS < len(rows) - len(gaps)
    return gaps[0] if is_titled and not any(_has_values(row) for row in rows[: gaps[0] + 1]) else 0


def _is_preamble(rows: Sequence[Row], index: int, usual: int) -> bool:
    """Whether a row such as `Updated:, 2024-05-01` has a full header somewhere below it."""
    nearby = range(index + 1, min(len(rows), index + _ROWS_BELOW))
    later = next((n for n in nearby if filled(rows[n].cells) >= usual), None)
    if later is None:
        return False
    cells = rows[index].cells
    first, *others = filter(None, cells)
    is_apart = rows[later].line - rows[index].line > later - index
    if filled(cells) >= usual:
        # Only a sentence, cut up by its commas, is as wide as the table.
        is_sentence = first[0].isupper() and not all(cell[0].isupper() for cell in others)
        return is_apart and is_sentence and _could_head(rows, later) and _heads_values(rows, later)
    if not _could_head(rows, later):
        return False
    ends_early = len(cells) < usual or not cells[-1]
    if first.endswith(":") or (ends_early and (is_apart or _has_values(rows[index]))):
        return True
    return (is_apart or ends_early) and _heads_values(rows, later)


def _could_head(rows: Sequence[Row], index: int) -> bool:
    cells = rows[index].cells
    is_varied = len(set(cells) - {""}) > filled(cells) / 2
    return is_varied and all(map(is_period, filter(is_value, cells))) and not _is_data(rows, index)


def _has_values(row: Row) -> bool:
    return any(map(is_value, row.cells))


def _below(rows: Sequence[Row], index: int, column: int) -> list[str]:
    following = (row.cells for row in rows[index + 1 : index + 1 + _ROWS_BELOW])
    return [cells[column] for cells in following if column < len(cells) and cells[column]]


def _heads_values(rows: Sequence[Row], index: int) -> bool:
    """Whether the row has a word above numbers or dates, or a year above other numbers."""
    for column, cell in enumerate(rows[index].cells):
        if cell in MISSING or _NO_DATA.fullmatch(cell):
            continue
        is_heading = is_period(cell)
        if is_heading or not is_value(cell):
            below = _below(rows, index, column)
            unlike = sum(is_value(b) and not (is_heading and is_period(b)) for b in below)
            if unlike > len(below) / 2:
                return True
    return False


def _is_data(rows: Sequence[Row], index: int) -> bool:
    """Whether the row holds values like those below it. Years and 1, 2, 3 are often headings."""
    cells = rows[index].cells
    values = list(filter(is_value, cells))
    if not values or _heads_values(rows, index):
        return False
    if len(values) > 2 and len(values) < len(cells) and all(map(str.isdigit, values)):
        steps = {int(b) - int(a) for a, b in pairwise(values)}
        return len(steps) > 1 or steps == {0}
    if all(map(is_period, values)):
        columns = (column for column, cell in enumerate(cells) if is_period(cell))
        return any(is_period(cell) for column in columns for cell in _below(rows, index, column))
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
        and all(is_period(cell) for cell in cells if is_value(cell))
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
