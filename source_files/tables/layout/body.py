"""The rows under a header: data, rows to set aside, and footnotes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import offsets_of, size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.cells import (
    filled,
    is_footnote,
    is_total,
    is_value,
    stripped,
)
from source_files.tables.notes import NoteKind
from source_files.tables.table import Reason, Row, SetAside

_MAX_FOOTNOTES = 200
_BATCH_BYTES = 1 << 20


class Block(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    rows: Callable[[], Iterator[Row | SetAside]]


Item = Row | SetAside | Block


class Body:
    """A row that looks like a footnote is held back. It is one if only its like follow."""

    def __init__(self, builder: TableBuilder, headers: list[str], header_rows: list[Row]) -> None:
        self._builder = builder
        self._width = len(headers)
        self._keeps_all = builder.options.keep_all_rows
        self._header_rows = [row.cells for row in header_rows if filled(row.cells) > 1]
        # A row can only repeat a header row if it repeats that row's last filled cell.
        self._tells = [max((n, c) for n, c in enumerate(row) if c) for row in self._header_rows]
        self._rows: list[list[str]] = []
        self._size = 0
        self._last_row: Row | None = None
        self._maybe_footnotes: list[Row] = []
        self._after_blank = self._previous_was_after_blank = False
        self._short_rows = self._first_short_line = 0

    def take(self, items: Iterator[Item]) -> None:
        for item in items:
            if isinstance(item, Row):
                self._take_row(item)
            elif isinstance(item, SetAside):
                self._builder.set_aside(item)
            elif not self._took_whole(item):
                self.take(item.rows())

    def end(self) -> None:
        if (
            not self._keeps_all
            and self._last_row
            and len(self._rows) > 1
            and is_total(self._rows[-1])
        ):
            self._deal_with_total(self._last_row)
        self._flush()
        for row in self._maybe_footnotes:
            self._builder.set_aside(Reason.FOOTNOTE.of(row))
        if self._short_rows:
            self._builder.note(
                NoteKind.SHORT_ROWS.of(self._short_rows, line=self._first_short_line)
            )

    def _take_row(self, row: Row) -> None:
        text = "".join(row.cells)
        if not stripped(text):
            self._after_blank = True
            return
        if self._may_be_footnote(row, text):
            self._maybe_footnotes.append(row)
        else:
            self._land_held_rows()
            self._land(row, len(text))
        self._previous_was_after_blank, self._after_blank = self._after_blank, False

    def _may_be_footnote(self, row: Row, text: str) -> bool:
        is_apart = self._after_blank and not self._previous_was_after_blank
        if self._keeps_all or len(self._maybe_footnotes) >= _MAX_FOOTNOTES:
            return False
        return is_footnote(row.cells, text, self._width, is_apart or bool(self._maybe_footnotes))

    def _land_held_rows(self) -> None:
        while self._maybe_footnotes:
            self._land(row := self._maybe_footnotes.pop(0), len("".join(row.cells)))

    def _land(self, row: Row, size: int) -> None:
        cells, width = row.cells, self._width
        if len(cells) > width:
            if stripped("".join(cells[width:])):
                self._builder.set_aside(Reason.TOO_LONG.of(row, len(cells), width))
                return
            cells = cells[:width]
        elif len(cells) < width:
            self._short_rows += 1
            self._first_short_line = self._first_short_line or row.line
            cells = cells + [""] * (width - len(cells))
        for column, heading in self._tells:
            if cells[column].strip() == heading and self._repeats_header(cells):
                self._builder.set_aside(Reason.HEADER.of(row))
                return
        if self._size > _BATCH_BYTES:
            self._flush()
        self._rows.append(cells)
        self._size += size + 4 * width
        self._last_row = row

    def _deal_with_total(self, row: Row) -> None:
        """Among names, `Total` is one more. Among numbers or dates, it would cost their type."""
        column = next(n for n, cell in enumerate(row.cells) if cell.strip())
        if is_value(self._rows[-2][column].strip()):
            self._rows.pop()
            self._builder.set_aside(Reason.TOTAL.of(row))
        else:
            self._builder.note(NoteKind.TOTAL_LANDED.of(line=row.line))

    def _repeats_header(self, cells: list[str]) -> bool:
        """Stacked blocks repeat it with their own name in the first cell."""
        cells = [cell.strip().removeprefix("\ufeff") for cell in cells]
        return any(
            cells[: len(row)] == row or (filled(row[1:]) > 2 and cells[1 : len(row)] == row[1:])
            for row in self._header_rows
        )

    def _flush(self) -> None:
        if self._rows:
            self._builder.add_columns(zip(*self._rows, strict=True))
            self._rows, self._size = [], 0

    def _took_whole(self, block: Block) -> bool:
        """Take the block as it is, unless some row of it needs a closer look."""
        columns = list(map(self._builder.tidy, block.columns))
        batch, beyond = columns[: self._width], columns[self._width :]
        if len(batch) < self._width or any(size_of(column) for column in beyond):
            return False
        ends = sum(map(offsets_of, batch[1:]), offsets_of(batch[0]))
        if (ends[1:] == ends[:-1]).any():
            return False
        if any(pc.any(pc.equal(batch[column], text)).as_py() for column, text in self._tells):
            return False
        self._land_held_rows()
        self._flush()
        self._builder.add(batch)
        self._after_blank = False
        return True
