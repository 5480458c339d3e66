"""A grid's rows: a stream in which one can look ahead, and what a row or a cell looks like."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import Dialect
from source_files.tables.table import GridRow, Reason, SetAside
from source_files.tables.typing.evidence import FLAGGED, NINES, CellKind, kind_of

Merges = Mapping[tuple[int, int], tuple[int, int]]
"""From the line and column of a merged range's first cell to its last. Columns count from 0."""

_YEAR_OR_AGE = re.compile(r"(\d\d?\.\d\d?\.)?(19|20)\d\d(?![.,]?\d|%).+|\d+ ?\+")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_TIME_LABEL = re.compile(r"\D{0,12}((1[89]|2[01])\d\d(\D.{0,12})?|\w{3}-\d\d)")
_LONGEST_FIGURE = 40
_LONGEST_GAP = 4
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


class RowBatch(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    rows: Callable[[], Iterator[GridRow | SetAside]]


Item = GridRow | SetAside | RowBatch


class RowStream:
    """Rows that the `dialect` says to skip come as rows to set aside."""

    def __init__(self, items: Iterator[Item], dialect: Dialect | None = None) -> None:
        if dialect and (dialect.comment_rows or dialect.comment_char or dialect.footer_rows):
            items = _with_comments_set_aside(items, dialect)
        self._items = items
        self._opened: Iterator[GridRow | SetAside] = iter(())
        self._ahead: deque[GridRow | SetAside] = deque()

    def __iter__(self) -> Iterator[Item]:
        while item := self._ahead.popleft() if self._ahead else self._pull():
            yield item

    def open(self, batch: RowBatch) -> None:
        """Give the batch's rows next."""
        self._opened = batch.rows()

    def peek(self, count: int) -> list[Line]:
        """The next rows that are not blank. They stay in the stream, but a long gap is cut."""
        lines: list[Line] = []
        gap, waiting = 0, iter(self._ahead.copy())
        while len(lines) < count:
            seen = next(waiting, None)
            if not (item := seen or self._pull_row()):
                break
            is_blank = _is_blank(item)
            if not seen and (gap < _LONGEST_GAP or not is_blank):
                self._ahead.append(item)
            if is_blank:
                gap += 1
            elif isinstance(item, GridRow):
                lines.append(Line.of(item, gap))
                gap = 0
            elif len(self._ahead) > 100 * count:
                break
        return lines

    def skip_through(self, line: int) -> Iterator[SetAside]:
        """Drop the rows that were peeked at, up to a line, and yield those to set aside."""
        while self._ahead and self._ahead[0].line <= line:
            if isinstance(item := self._ahead.popleft(), SetAside):
                yield item

    def _pull(self) -> Item | None:
        return next(self._opened, None) or next(self._items, None)

    def _pull_row(self) -> GridRow | SetAside | None:
        while isinstance(item := self._pull(), RowBatch):
            self.open(item)
        return item


def _is_blank(row: GridRow | SetAside) -> bool:
    return not stripped("".join(row.cells))


def _with_comments_set_aside(items: Iterator[Item], dialect: Dialect) -> Iterator[Item]:
    lines, mark = set(dialect.comment_rows), dialect.comment_char
    last: deque[GridRow | SetAside] = deque()
    waiting = 0  # of those, the ones that are not blank, and so may be the footer
    for item in items:
        for row in item.rows() if isinstance(item, RowBatch) else [item]:
            text = "".join(row.cells).lstrip()
            if text and (row.line in lines or (mark and text.startswith(mark))):
                row = Reason.COMMENT.of(GridRow(row.line, row.cells))
            last.append(row)
            waiting += not _is_blank(row)
            while last and (waiting > dialect.footer_rows or _is_blank(last[0])):
                waiting -= not _is_blank(last[0])
                yield last.popleft()
    yield from (
        Reason.COMMENT.of(GridRow(row.line, row.cells)) for row in last if not _is_blank(row)
    )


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
