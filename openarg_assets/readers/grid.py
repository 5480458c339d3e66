"""The table in a grid of cells, be it a CSV file or a sheet: titles, header, rows and footnotes."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from openarg_assets.readers.arrays import offsets_of, size_of
from openarg_assets.readers.builder import TableBuilder
from openarg_assets.readers.header import filled, find_header
from openarg_assets.readers.table import Row, SetAside, Table
from source_files.errors import SourceError, UnsupportedFormatError

_HEAD_ROWS = 100
_MAX_FOOTNOTES = 200
_BATCH_BYTES = 1 << 20
_PROSE_CHARACTERS = 60
_FOOTNOTE = re.compile(
    r"\s*((fuentes?|notas?|fontes?|sources?|notes?|referencias?|aclaraci[oó]n(es)?)\b[^:]{0,20}:"
    r"|(\*+|\(\*+\)|\(\w\)|[¹²³#]|\d/) +\S|\*+[^\W\d]|elaboraci[oó]n propia)",
    re.IGNORECASE,
)


class Block(NamedTuple):
    """Many rows of equal length that Arrow has parsed, and the way to have them one by one."""

    columns: list[pa.StringArray]
    rows: Callable[[], Iterator[Row | SetAside]]


Item = Row | SetAside | Block


def read_grid(
    items: Iterator[Item], part: str, builder: TableBuilder, native_fractions: Collection[int] = ()
) -> Table:
    head, rest = _split_head(items)
    rows = [
        Row(row.line, cells)
        for row in head
        if isinstance(row, Row) and any(cells := [_stripped(cell) for cell in row.cells])
    ]
    if not rows:
        raise UnsupportedFormatError(f"{builder.place}: has no rows")
    builder.check_width(max(len(row.cells) for row in rows))
    if _is_prose(rows):
        raise UnsupportedFormatError(f"{builder.place}: is text, not a table: {_text(rows[0])!r}")
    header = find_header(rows)
    for title in rows[: header.start]:
        builder.note(f"line {title.line}: skipped as a title: {_text(title)}")
    if header.start == header.end:
        builder.note("the first row is data, so the columns have no headers")
    last_heading = rows[header.end - 1].line if header.end else 0
    body = _Body(builder, header.cells, rows[header.start : header.end])
    body.take(row for row in head if row.line > last_heading or isinstance(row, SetAside))
    body.take(rest)
    body.end()
    table = builder.finish(part, header.cells, native_fractions)
    if table.set_aside and not table.row_count:
        line, reason, _ = next(iter(table.set_aside))
        raise SourceError(f"{builder.place}: no row fits the header; line {line} {reason}")
    return table


def _split_head(items: Iterator[Item]) -> tuple[list[Row | SetAside], Iterator[Item]]:
    head: list[Row | SetAside] = []
    was_blank, wanted = True, _HEAD_ROWS
    while wanted and (item := next(items, None)) is not None:
        if isinstance(item, Block):
            items = chain(item.rows(), items)
            continue
        is_blank = not _stripped("".join(item.cells))
        if not (is_blank and was_blank):
            head.append(item)
        was_blank, wanted = is_blank, wanted - (not is_blank)
    return head, items


def _stripped(cell: str) -> str:
    return cell.replace("\0", "").strip()


def _text(row: Row) -> str:
    return " ".join(filter(None, map(str.strip, row.cells)))


def _is_prose(rows: list[Row]) -> bool:
    """A page of notes, or a server's one-line excuse."""
    if any(filled(row.cells) > 1 for row in rows):
        return False
    texts = list(map(_text, rows))
    is_wordy = sum(map(len, texts)) > _PROSE_CHARACTERS * len(texts)
    return len(texts) == 1 or (is_wordy and (" " in texts[0] or texts[0].endswith(":")))


class _Body:
    """Sorts the rows under the header into data, rows to set aside, and footnotes."""

    def __init__(self, builder: TableBuilder, headers: list[str], header_rows: list[Row]) -> None:
        self._builder = builder
        self._width = len(headers)
        self._header_rows = [row.cells for row in header_rows if filled(row.cells) > 1]
        # A row can only repeat a header row if it repeats that row's last filled cell.
        self._tells = [max((n, c) for n, c in enumerate(row) if c) for row in self._header_rows]
        self._rows: list[list[str]] = []
        self._size = 0
        self._maybe_footnotes: list[Row] = []
        self._after_blank = self._previous_was_after_blank = False
        self._short_rows = self._first_short_line = 0

    def take(self, items: Iterator[Item]) -> None:
        for item in items:
            if isinstance(item, Row):
                self._take_row(item)
            elif isinstance(item, SetAside):
                self._builder.set_aside(Row(item.line, item.cells), item.reason)
            elif not self._took_whole(item):
                self.take(item.rows())

    def end(self) -> None:
        self._flush()
        for row in self._maybe_footnotes:
            self._builder.note(f"line {row.line}: skipped as a footnote: {_text(row)}")
        if self._short_rows:
            self._builder.note(
                f"rows shorter than the header end in NULLs: {self._short_rows:,}, "
                f"first on line {self._first_short_line}"
            )

    def _take_row(self, row: Row) -> None:
        text = "".join(row.cells)
        if not _stripped(text):
            self._after_blank = True
            return
        if self._may_be_footnote(row, text):
            self._maybe_footnotes.append(row)
        else:
            self._land_held_rows()
            self._land(row, len(text))
        self._previous_was_after_blank, self._after_blank = self._after_blank, False

    def _may_be_footnote(self, row: Row, text: str) -> bool:
        """It is one if nothing but its like follows."""
        is_marked = bool(_FOOTNOTE.match(text))
        is_apart = self._after_blank and not self._previous_was_after_blank
        if not (is_marked or is_apart or self._maybe_footnotes):
            return False
        if len(self._maybe_footnotes) >= _MAX_FOOTNOTES:
            return False
        cells = [cell for cell in row.cells if cell.strip()]
        if is_marked and (is_apart or len(cells) <= max(self._width / 2, min(self._width - 1, 2))):
            return True
        # A sentence in a CSV file is cut up by its own commas.
        is_one_piece = len(cells) == 1 or (
            len(row.cells) != self._width and all(cell[0] == " " for cell in cells[1:])
        )
        is_words = " " in text.strip() and any(map(str.isalpha, text))
        return is_one_piece and self._width > 1 and (is_words or bool(self._maybe_footnotes))

    def _land_held_rows(self) -> None:
        while self._maybe_footnotes:
            self._land(row := self._maybe_footnotes.pop(0), len("".join(row.cells)))

    def _land(self, row: Row, size: int) -> None:
        cells, width = row.cells, self._width
        if len(cells) > width:
            if _stripped("".join(cells[width:])):
                self._builder.set_aside(row, f"has {len(cells)} cells, and the header {width}")
                return
            cells = cells[:width]
        elif len(cells) < width:
            self._short_rows += 1
            self._first_short_line = self._first_short_line or row.line
            cells = cells + [""] * (width - len(cells))
        for column, heading in self._tells:
            if cells[column].strip() == heading and self._repeats_header(cells):
                self._builder.set_aside(row, "repeats the header")
                return
        self._rows.append(cells)
        self._size += size + 4 * width
        if self._size > _BATCH_BYTES:
            self._flush()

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
