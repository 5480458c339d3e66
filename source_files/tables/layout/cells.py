"""Quick questions about a few cells, for working out a grid's layout."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from source_files.tables.table import Row
from source_files.tables.typing.evidence import FLAGGED, kind_of

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The line and column of a merged range's first cell, and of its last. Columns count from 0."""

_NINES = str.maketrans("012345678", "999999999")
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
        sorts = list(map(_sort_of, cells))
        if sorts.count("number") + sorts.count("date") > sorts.count("word"):
            columns.add(column)
    return columns


def _sort_of(cell: str) -> Literal["number", "date", "word", "nothing"]:
    if not cell:
        return "nothing"
    return "word" if len(cell) > _LONGEST_FIGURE else _sort_of_short(cell)


@lru_cache(maxsize=1 << 14)
def _sort_of_short(cell: str) -> Literal["number", "date", "word", "nothing"]:
    kind = kind_of(cell.translate(_NINES))
    if kind in ("number", "date"):
        return kind
    if kind in ("missing", "mark"):
        return "nothing"
    return "number" if FLAGGED.fullmatch(cell) and not _YEAR.match(cell) else "word"
