"""A grid's rows as a stream in which one can look ahead, and the lines that a dialect names."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.layout.rows import Line, first_text
from source_files.tables.options import Dialect
from source_files.tables.table import GridRow, Reason, SetAside

_LONGEST_GAP = 4
_MAX_ROWS_AHEAD = 50_000


class RowBatch(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    lines: Sequence[int]
    rows: Callable[[], Iterator[GridRow | SetAside]]


Item = GridRow | SetAside | RowBatch


class Layout:
    """A dialect's options on lines. Detection adds to them, always ahead of the reader."""

    def __init__(self, stated: Dialect) -> None:
        self.header_rows = stated.header_rows or ()
        self.comment_rows = dict.fromkeys(stated.comment_rows, Reason.COMMENT)
        self.section_rows = set(stated.section_rows or ())
        self.next_table_row = stated.next_table_row
        self.labels, self.mark = stated.comment_labels, stated.comment_char

    def set_aside(self, reason: Reason, lines: Sequence[Line]) -> None:
        self.comment_rows |= dict.fromkeys((line.number for line in lines), reason)

    def reason_to_skip(self, row: GridRow | SetAside) -> Reason | None:
        if self.labels or self.mark:
            label = first_text(row.cells)
            if label in self.labels or (self.mark and label.startswith(self.mark)):
                return Reason.COMMENT
        return self.comment_rows.get(row.line)

    def is_past_end(self, item: Item) -> bool:
        if self.next_table_row is None:
            return False
        return (item.lines[0] if isinstance(item, RowBatch) else item.line) >= self.next_table_row


class RowStream:
    """Iterating gives the rows of the present table."""

    def __init__(self, items: Iterator[Item]) -> None:
        self.layout = Layout(Dialect())
        self.usual_gap = 0
        """How many blank rows stand between any two, as some programs write them."""
        self._items = items
        self._opened: Iterator[GridRow | SetAside] = iter(())
        self._ahead: deque[Item] = deque()

    def start_table(self, stated: Dialect) -> None:
        self.layout = Layout(stated)
        if stated.footer_rows:
            rest = chain(self._ahead, self._opened, self._items)
            self._items = _with_footer_set_aside(rest, stated.footer_rows)
            self._ahead, self._opened = deque(), iter(())

    def __iter__(self) -> Iterator[Item]:
        while item := self._ahead.popleft() if self._ahead else self._pull():
            if self.layout.is_past_end(item):
                self.put_back(item)
                return
            yield item

    def put_back(self, item: Item) -> None:
        self._ahead.appendleft(item)

    def open(self, batch: RowBatch) -> None:
        """Give the batch's rows next."""
        self._opened = batch.rows()

    @property
    def has_more(self) -> bool:
        """Whether the table has ended before the grid."""
        return bool(self._ahead)

    @property
    def is_at_batch(self) -> bool:
        """Whether looking ahead has stopped before a batch, and not at the end."""
        return bool(self._ahead) and isinstance(self._ahead[-1], RowBatch)

    def peek(self, count: int, gap: int = 0) -> list[Line]:
        return list(islice(self.look_ahead(gap), count))

    def look_ahead(self, gap: int = 0, opens_batches: bool = True) -> Iterator[Line]:
        """The next rows that are neither blank nor skipped. They stay in the stream.

        `gap` is how many blank rows have just gone by.
        """
        index = 0
        while index < _MAX_ROWS_AHEAD:
            if index == len(self._ahead):
                if not (pulled := self._pull()):
                    return
                self._ahead.append(pulled)
            item = self._ahead[index]
            if self.layout.is_past_end(item) or (isinstance(item, RowBatch) and not opens_batches):
                return
            if isinstance(item, RowBatch):
                del self._ahead[index]
                self.open(item)
                continue
            if _is_blank(item) and (gap := gap + 1) > _LONGEST_GAP:
                del self._ahead[index]  # A sheet may end in a million blank rows.
                continue
            index += 1
            if isinstance(item, GridRow) and not (
                _is_blank(item) or self.layout.reason_to_skip(item)
            ):
                yield Line.of(item, max(0, gap - self.usual_gap))
                gap = 0

    def _pull(self) -> Item | None:
        return next(self._opened, None) or next(self._items, None)


def _is_blank(row: GridRow | SetAside) -> bool:
    return not first_text(row.cells)


def _with_footer_set_aside(items: Iterator[Item], count: int) -> Iterator[Item]:
    last: deque[GridRow | SetAside] = deque()
    filled = 0
    for item in items:
        for row in item.rows() if isinstance(item, RowBatch) else [item]:
            last.append(row)
            filled += not _is_blank(row)
            while last and (filled > count or _is_blank(last[0])):
                filled -= not _is_blank(last[0])
                yield last.popleft()
    yield from (Reason.COMMENT.of(row) for row in last if not _is_blank(row))
