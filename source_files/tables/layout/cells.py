"""Quick questions about a few cells, for working out a grid's layout."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from source_files.tables.table import Row
from source_files.tables.typing.evidence import FLAGGED, NINES, kind_of

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The line and column of a merged range's first cell, and of its last. Columns count from 0."""
Sort = Literal["number", "date", "word", "nothing"]

_FLAGGED_YEAR = re.compile(r"(\d\d?\.\d\d?\.)?(19|20)\d\d(?![.,]?\d|%).+")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_TIME_LABEL = re.compile(r"\D{0,12}((1[89]|2[01])\d\d(\D.{0,12})?|\w{3}-\d\d)")
_LONGEST_FIGURE = 40


class Line(NamedTuple):
    """A row that is not blank, with its cells stripped."""

    row: Row
    cells: list[str]
    gap: int
    """How many blank rows are above it."""

    @property
    def texts(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def text(self) -> str:
        return " ".join(self.texts)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def line_of(row: Row, gap: int) -> Line:
    has_nul = "\0" in "".join(row.cells)
    return Line(row, list(map(stripped if has_nul else str.strip, row.cells)), gap)


def stripped(cell: str) -> str:
    return cell.replace("\0", "").strip()


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number or a date."""
    return _sort_of(cell) in ("number", "date")


def is_word(cell: str) -> bool:
    """Whether it is neither a value, nor what is printed in place of one."""
    return _sort_of(cell) == "word"


def is_period(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell)) or _sort_of(cell) == "date"


def is_figure(cell: str) -> bool:
    """Whether it is a value that would not pass for a heading, as a year would."""
    return _sort_of(cell) == "number" and not _YEAR.fullmatch(cell)


def is_time_label(cell: str) -> bool:
    """A period in any spelling: 2020 Q1, 2019/20, Jan-20."""
    return is_period(cell) or bool(_TIME_LABEL.fullmatch(cell))


def value_columns(lines: Sequence[Line]) -> set[int]:
    """The columns in which the lines have more numbers and dates than words."""
    columns = set()
    for column, cells in enumerate(zip_longest(*(line.cells for line in lines), fillvalue="")):
        # Cells of one column have few shapes, which are then judged once for all files.
        shapes = "\0".join(cells).encode().translate(NINES).decode().split("\0")
        sorts = [_sort_of_shape(s) if len(s) <= _LONGEST_FIGURE else "word" for s in shapes]
        if sorts.count("number") + sorts.count("date") > sorts.count("word"):
            columns.add(column)
    return columns


def _sort_of(cell: str) -> Sort:
    if len(cell) > _LONGEST_FIGURE:
        return "word"
    sort = _sort_of_shape(cell.encode().translate(NINES).decode())
    is_flagged_year = sort == "number" and _FLAGGED_YEAR.fullmatch(cell)
    return "word" if is_flagged_year else sort


@lru_cache(maxsize=1 << 12)
def _sort_of_shape(shape: str) -> Sort:
    kind = kind_of(shape)
    if kind in ("number", "date"):
        return kind
    if kind in ("missing", "mark"):
        return "nothing"
    return "number" if FLAGGED.fullmatch(shape) and "9" in shape else "word"
