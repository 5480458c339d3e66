"""A grid's rows as a stream in which one can look ahead."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.layout.cells import Line, stripped
from source_files.tables.options import Dialect
from source_files.tables.table import GridRow, Reason, SetAside

_LONGEST_GAP = 4


class Block(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    rows: Callable[[], Iterator[GridRow | SetAside]]


Item = GridRow | SetAside | Block


class RowStream:
    def __init__(self, items: Iterator[Item]) -> None:
        self._sources = [items]
        self._ahead: deque[GridRow | SetAside] = deque()

    def __iter__(self) -> Iterator[Item]:
        while item := self._ahead.popleft() if self._ahead else self._pull():
            yield item

    def open(self, block: Block) -> None:
        """Give the block's rows next."""
        self._sources.append(block.rows())

    def peek(self, count: int) -> list[Line]:
        """The next rows that are not blank. They stay in the stream."""
        lines: list[Line] = []
        gap, waiting = 0, iter(self._ahead.copy())
        while len(lines) < count:
            if (item := next(waiting, None)) is None:
                if (item := self._pull_row()) is None:
                    break
                if gap < _LONGEST_GAP or not is_blank(item):
                    self._ahead.append(item)
            if is_blank(item):
                gap += 1
            elif isinstance(item, GridRow):
                lines.append(Line.of(item, gap))
                gap = 0
            elif len(self._ahead) > 100 * count:
                break
        return lines

    def skip_through(self, line: int) -> Iterator[SetAside]:
        """Drop the rows that have been peeked at, up to a line, but for those to set aside."""
        while self._ahead and self._ahead[0].line <= line:
            if isinstance(item := self._ahead.popleft(), SetAside):
                yield item

    def _pull(self) -> Item | None:
        while self._sources:
            if item := next(self._sources[-1], None):
                return item
            self._sources.pop()
        return None

    def _pull_row(self) -> GridRow | SetAside | None:
        while isinstance(item := self._pull(), Block):
            self.open(item)
        return item


def is_blank(row: GridRow | SetAside) -> bool:
    return not stripped("".join(row.cells))


def without_comments(items: Iterator[Item], dialect: Dialect) -> Iterator[Item]:
    """`items`, with the rows that the user said to skip marked to be set aside."""
    if not (dialect.comment_rows or dialect.comment_char or dialect.footer_rows):
        yield from items
        return
    lines, mark = set(dialect.comment_rows), dialect.comment_char
    last: deque[GridRow | SetAside] = deque()
    waiting = 0  # of those, the ones that are not blank, and so may be the footer
    for item in items:
        for row in item.rows() if isinstance(item, Block) else [item]:
            text = "".join(row.cells).lstrip()
            if text and (row.line in lines or (mark and text.startswith(mark))):
                row = Reason.COMMENT.of(GridRow(row.line, row.cells))
            last.append(row)
            waiting += not is_blank(row)
            while last and (waiting > dialect.footer_rows or is_blank(last[0])):
                waiting -= not is_blank(last[0])
                yield last.popleft()
    yield from (
        Reason.COMMENT.of(GridRow(row.line, row.cells)) for row in last if not is_blank(row)
    )
