"""A grid's rows as a stream in which one can look ahead."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa

from source_files.tables.layout.cells import Line, line_of, stripped
from source_files.tables.options import Dialect
from source_files.tables.table import Reason, Row, SetAside

_LONGEST_GAP = 4


class Block(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    rows: Callable[[], Iterator[Row | SetAside]]


Item = Row | SetAside | Block


class RowStream:
    def __init__(self, items: Iterator[Item]) -> None:
        self._sources = [items]
        self._ahead: deque[Row | SetAside] = deque()

    def __iter__(self) -> Iterator[Item]:
        ahead, sources = self._ahead, self._sources
        while ahead or sources:
            if item := ahead.popleft() if ahead else next(sources[-1], None):
                yield item
            else:
                sources.pop()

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
            elif isinstance(item, Row):
                lines.append(line_of(item, gap))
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

    def _pull_row(self) -> Row | SetAside | None:
        while isinstance(item := self._pull(), Block):
            self.open(item)
        return item


def is_blank(row: Row | SetAside) -> bool:
    return not stripped("".join(row.cells))


def without_comments(items: Iterator[Item], dialect: Dialect) -> Iterator[Item]:
    """`items`, with the rows that the user said to skip marked to be set aside."""
    if not (dialect.comment_rows or dialect.comment_char or dialect.footer_rows):
        return items
    return _marking_comments(items, dialect)


def _marking_comments(items: Iterator[Item], dialect: Dialect) -> Iterator[Item]:
    lines, mark = set(dialect.comment_rows), dialect.comment_char
    last: deque[Row | SetAside] = deque()
    waiting = 0
    for item in items:
        for row in item.rows() if isinstance(item, Block) else [item]:
            text = "".join(row.cells).lstrip()
            if text and (row.line in lines or (mark and text.startswith(mark))):
                row = Reason.COMMENT.of(Row(row.line, row.cells))
            last.append(row)
            waiting += not is_blank(row)
            while last and (waiting > dialect.footer_rows or is_blank(last[0])):
                waiting -= not is_blank(last[0])
                yield last.popleft()
    yield from (Reason.COMMENT.of(Row(row.line, row.cells)) for row in last if not is_blank(row))
