"""What a cell or a row looks like."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from source_files.tables.notes import Note, NoteKind
from source_files.tables.table import GridRow
from source_files.tables.typing.evidence import FLAGGED, NINES, CellKind, kind_of

Merges = Mapping[tuple[int, int], tuple[int, int]]
"""From the line and column of a merged range's first cell to its last. Columns count from 0."""

_YEAR_OR_AGE = re.compile(r"(\d\d?\.\d\d?\.)?(19|20)\d\d(?![.,]?\d|%).+|\d+ ?\+")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_TIME_LABEL = re.compile(r"\D{0,12}((1[89]|2[01])\d\d(\D.{0,12})?|\w{3}-\d\d)")
_TOTAL = re.compile(r"(grand |column |suma )?total(es|s| general)?:?", re.IGNORECASE)
_LONGEST_FIGURE = 40
_VALUES: tuple[CellKind, ...] = ("number", "date")
_WORDS: tuple[CellKind, ...] = ("text", "boolean")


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
    def number(self) -> int:
        return self.row.line

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def first_filled(self) -> int:
        return 0 if self.cells[0] else self.cells.index(self.texts[0])

    @property
    def last_filled(self) -> int:
        return max(column for column, cell in enumerate(self.cells) if cell)

    @property
    def has_key(self) -> bool:
        """Whether it opens as `Updated:, 2024-05-01` does."""
        return self.texts[0].endswith(":")

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and (self.cells[0] != "#" or self.filled == 1)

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

    def note(self, kind: NoteKind) -> Note:
        return kind.of(self.text, line=self.number)


def first_text(cells: Iterable[str]) -> str:
    """A row's label, or "" if the row is blank."""
    for cell in cells:
        if cell and (text := stripped(cell)):
            return text
    return ""


def is_total(cells: Iterable[str]) -> bool:
    return bool(_TOTAL.fullmatch(first_text(cells)))


def stripped(cell: str) -> str:
    return cell.replace("\0", "").strip()


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number or a date."""
    return _kind_of(cell) in _VALUES


def is_word(cell: str) -> bool:
    """Whether it is neither a value, nor what is printed in place of one."""
    return _kind_of(cell) in _WORDS


def are_mostly_values(cells: Iterable[str]) -> bool:
    """Whether more of them are values than words."""
    kinds = list(map(_kind_of, cells))
    return sum(map(kinds.count, _VALUES)) > sum(map(kinds.count, _WORDS))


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
