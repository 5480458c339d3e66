"""The table in a grid of cells, be it a CSV file or a sheet: titles, header, rows and footnotes."""

from collections.abc import Collection, Iterator
from itertools import chain

from source_files.errors import UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.body import Block, Body, Item
from source_files.tables.layout.cells import filled, stripped, stripped_cells, text_of
from source_files.tables.layout.header import find_header, is_units_row
from source_files.tables.notes import NoteKind
from source_files.tables.table import Reason, Row, SetAside, Table

_HEAD_ROWS = 100
_PROSE_CHARACTERS = 60


def read_grid(
    items: Iterator[Item], builder: TableBuilder, native_fractions: Collection[int] = ()
) -> Table:
    head, rest = _split_head(items)
    rows = [
        Row(row.line, cells)
        for row in head
        if isinstance(row, Row) and any(cells := stripped_cells(row.cells))
    ]
    if not rows:
        raise UnsupportedFormatError(f"{builder.place}: has no rows")
    builder.check_width(max(len(row.cells) for row in rows))
    if _is_prose(rows):
        raise UnsupportedFormatError(f"{builder.place}: is text, not a table: {text_of(rows[0])!r}")
    header = find_header(rows)
    for title in rows[: header.start]:
        builder.set_aside(Reason.TITLE.of(title))
    if header.start == header.end:
        builder.note(NoteKind.NO_HEADER.of(text_of(rows[header.start])))
    last_heading = rows[header.end - 1].line if header.end else 0
    if header.end and not builder.options.keep_all_rows and is_units_row(rows, header.end):
        builder.set_aside(Reason.METADATA.of(rows[header.end]))
        last_heading = rows[header.end].line
    body = Body(builder, header.cells, rows[header.start : header.end])
    body.take(row for row in head if row.line > last_heading or isinstance(row, SetAside))
    body.take(rest)
    body.end()
    table = builder.finish(header.cells, native_fractions)
    if not table.row_count and (damaged := [r for r in table.set_aside if r.kind.is_damage]):
        line, reason, *_ = damaged[0]
        raise UnsupportedFormatError(
            f"{builder.place}: no row fits the header; line {line} {reason}"
        )
    return table


def _split_head(items: Iterator[Item]) -> tuple[list[Row | SetAside], Iterator[Item]]:
    head: list[Row | SetAside] = []
    was_blank, wanted = True, _HEAD_ROWS
    while wanted and (item := next(items, None)) is not None:
        if isinstance(item, Block):
            items = chain(item.rows(), items)
            continue
        is_blank = not stripped("".join(item.cells))
        if not (is_blank and was_blank):
            head.append(item)
        was_blank, wanted = is_blank, wanted - (not is_blank)
    return head, items


def _is_prose(rows: list[Row]) -> bool:
    """A page of notes, or a server's one-line excuse."""
    if len(rows) == 1 and filled(rows[0].cells) == 2:
        return any(" " in cell for cell in rows[0].cells)
    if any(filled(row.cells) > 1 for row in rows):
        return False
    texts = list(map(text_of, rows))
    is_wordy = sum(map(len, texts)) > _PROSE_CHARACTERS * len(texts)
    return len(texts) == 1 or (is_wordy and (" " in texts[0] or texts[0].endswith(":")))
