"""Quick questions about a few cells, for working out a grid's layout."""

import re
from functools import lru_cache
from typing import NamedTuple

from source_files.tables.table import GridRow
from source_files.tables.typing.evidence import FLAGGED, NINES, CellKind, kind_of

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The line and column of a merged range's first cell, and of its last. Columns count from 0."""

_YEAR_OR_AGE = re.compile(r"(\d\d?\.\d\d?\.)?(19|20)\d\d(?![.,]?\d|%).+|\d+ ?\+")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_TIME_LABEL = re.compile(r"\D{0,12}((1[89]|2[01])\d\d(\D.{0,12})?|\w{3}-\d\d)")
_LONGEST_FIGURE = 40


class Line(NamedTuple):
    """A row that is not blank, with its cells stripped."""

    row: GridRow
    cells: list[str]
    gap: int
    """How many blank rows are above it."""

    @classmethod
    def of(cls, row: GridRow, gap: int) -> "Line":
        has_nul = "\0" in "".join(row.cells)
        return cls(row, list(map(stripped if has_nul else str.strip, row.cells)), gap)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))

    @property
    def has_figures(self) -> bool:
        return any(map(is_figure, self.cells))

    @property
    def texts(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def text(self) -> str:
        return " ".join(self.texts)

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def stripped(cell: str) -> str:
    return cell.replace("\0", "").strip()


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number or a date."""
    return _kind_of(cell) in ("number", "date")


def is_word(cell: str) -> bool:
    """Whether it is neither a value, nor what is printed in place of one."""
    return _kind_of(cell) in ("text", "boolean")


def is_period(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell)) or _kind_of(cell) == "date"


def is_figure(cell: str) -> bool:
    """Whether it is a value that would not pass for a heading, as a year would."""
    return _kind_of(cell) == "number" and not _YEAR.fullmatch(cell)


def is_time_label(cell: str) -> bool:
    """A period in any spelling: 2020 Q1, 2019/20, Jan-20."""
    return is_period(cell) or bool(_TIME_LABEL.fullmatch(cell))


@lru_cache(maxsize=1 << 12)
def _kind_of(cell: str) -> CellKind:
    """As typing sees it, but `12.5 p` is a number, and `2019 (a)` and `85+` are words."""
    if len(cell) > _LONGEST_FIGURE:
        return "text"
    shape = cell.encode().translate(NINES).decode()
    kind = kind_of(shape)
    if kind == "number" or (kind == "text" and "9" in shape and FLAGGED.fullmatch(shape)):
        return "text" if _YEAR_OR_AGE.fullmatch(cell) else "number"
    return kind
