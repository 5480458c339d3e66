"""The table in a grid of cells, be it a CSV file or a sheet: titles, header, rows and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.layout.body import Body
from source_files.tables.layout.cells import Line, Merge, is_figure, is_word
from source_files.tables.layout.frame import Frame
from source_files.tables.layout.header import Header, HeaderSearch, is_comment
from source_files.tables.layout.stream import Item, RowStream, without_comments
from source_files.tables.notes import NoteKind
from source_files.tables.table import FIGURES, Reason, SourceTable
from source_files.tables.typing.column_types import CODE_NAME

_ROWS_OF_PLAIN_HEAD = 11
_ROWS_WITH_LINKS = 3
_LINK = re.compile(r"(back|return) to .*(contents|index|menu)|volver al [ií]ndice", re.IGNORECASE)
_HEAD_ROWS = 100
_COMMENT_ROWS = 400
_MAX_TITLES = 20
PROSE_CHARACTERS = 60
_FULL_STOP = re.compile(r"(\b[a-zà-ÿ\d]\w+|[^ -ÿ]|\))\.(\s|$)|。")
_ON_HEADER = (NoteKind.NO_HEADER, NoteKind.SHORT_HEADER, NoteKind.HEADER_IN_DOUBT)
_NAMES_OF_LABELS = ("name", "nombre", "region", "country", "state", "town", "city", "place")


class Grid(NamedTuple):
    items: Iterator[Item]
    builder: TableBuilder
    merges: Iterable[Merge] = ()
    separator: str = ""
    """What the cells were cut at, if they come from text."""


def read_grid(grid: Grid) -> SourceTable:
    items, builder, merges, separator = grid
    options, spans = builder.options, dict(merges)
    stream = RowStream(without_comments(items, options))
    lines = _head(stream, max(options.header_rows or [0]))
    if not lines:
        raise UnsupportedFormatError(f"{builder.place}: has no rows")
    builder.check_width(max(len(line.cells) for line in lines))
    # Some programs put a blank line after every row.
    usual_gap = min((line.gap for line in lines[1:]), default=0) if len(lines) > 2 else 0
    if usual_gap:
        lines = [line._replace(gap=max(0, line.gap - usual_gap)) for line in lines]
    lines[:_ROWS_WITH_LINKS] = map(_without_link, lines[:_ROWS_WITH_LINKS])
    search = HeaderSearch(lines, spans)
    header = _header(lines, search, builder)
    _set_aside_head(lines, header, stream, builder)
    if separator:
        header = _widened(header, lines[header.data :], separator, builder)
    frame = Frame(lines, header, search)
    if separator and header.end - header.start == 1:
        frame.named_width = max(_named_width(header, frame.records), len(options.field_names))
    body = Body(builder, stream, frame, spans, usual_gap)
    body.read()
    table = builder.finish(body.headers, margin=frame.width)
    _note_unnamed_figures(table)
    damaged = (row for row in table.set_aside if row.kind.is_damage)
    if not table.row_count and (row := next(damaged, None)):
        raise UnsupportedFormatError(
            f"{builder.place}: no row fits the header; line {row.line} {row.reason}. "
            "Set header_rows, field_names or delimiter"
        )
    return table


def _note_unnamed_figures(table: SourceTable) -> None:
    """Labels before the first name often go without one. Figures after it mean nothing so."""
    columns = dropwhile(lambda column: not column.header, table.columns)
    unnamed = [c.name for c in columns if not c.header and c.type in FIGURES]
    if unnamed and not any(note.kind in _ON_HEADER for note in table.notes):
        table.notes.append(NoteKind.UNNAMED_FIGURES.of(len(unnamed), unnamed[0]))


def _head(stream: RowStream, last_stated_line: int) -> list[Line]:
    """The rows that show the layout. A few are enough if they are a header and its records."""
    lines = stream.peek(_ROWS_OF_PLAIN_HEAD)
    if lines and is_comment(lines[0]):
        return stream.peek(_HEAD_ROWS + _COMMENT_ROWS + last_stated_line)
    is_even = len({len(line.cells) for line in lines}) == 1 and not any(n.gap for n in lines)
    may_be_plain = is_even and not last_stated_line and len(lines) > 1 and len(lines[0].cells) > 2
    if may_be_plain and all(map(is_word, lines[0].cells)) and lines[1].has_figures:
        return lines
    return stream.peek(_HEAD_ROWS + last_stated_line)


def _without_link(line: Line) -> Line:
    """Beside a title, a link to the workbook's contents would make the two pass for a header."""
    cells = ["" if _LINK.fullmatch(cell) else cell for cell in line.cells]
    return line._replace(cells=cells) if line.filled == 2 and any(cells) else line


def _header(lines: Sequence[Line], search: HeaderSearch, builder: TableBuilder) -> Header:
    stated = builder.options.header_rows
    if stated is None:
        if _is_prose(lines):
            raise UnsupportedFormatError(
                f"{builder.place}: is text, not a table: {lines[0].text!r}"
            )
        header = search.find()
        if header.start == header.end and not builder.options.field_names:
            builder.note(NoteKind.NO_HEADER.of(lines[header.start].text))
        if records := _like_records(lines[: header.start]):
            builder.note(NoteKind.RECORDS_ABOVE.of(records[0].text, line=records[0].row.line))
        elif _may_be_cut_short(lines, header):
            first = lines[header.start]
            builder.note(NoteKind.HEADER_IN_DOUBT.of(first.text, line=first.row.line))
        elif not builder.options.keep_all_rows and (line := _stray_heading(lines, header, search)):
            builder.note(NoteKind.STRAY_HEADING.of(line.text, line=line.row.line))
    elif not stated:
        header = search.none(0)
    elif levels := [index for index, line in enumerate(lines) if line.row.line in stated]:
        header = search.at(levels)
    else:
        raise SourceError(
            f"{builder.place}: no row starts on the lines of header_rows, {[*stated]}"
        )
    return header._replace(data=header.end) if builder.options.keep_all_rows else header


def _like_records(titles: Sequence[Line]) -> Sequence[Line]:
    """The titles that may be none: several with figures, or all of them if they are very many."""
    titles = [n for n in titles if not (is_comment(n) or n.texts[0].endswith(":"))]
    with_figures = [line for line in titles if any(map(is_figure, line.texts[1:]))]
    if len(with_figures) > 1:
        return with_figures
    return titles if len(titles) > _MAX_TITLES else []


def _may_be_cut_short(lines: Sequence[Line], header: Header) -> bool:
    """Whether columns lack a name, while a row right above the header has several cells."""
    if not 0 < header.start < header.end or lines[header.start].gap:
        return False
    above, records = lines[header.start - 1], lines[header.data :]
    unnamed = [column for column, name in enumerate(header.cells) if column and not name]
    return (
        above.filled > 1
        and not (is_comment(above) or above.texts[0].endswith(":"))
        and any(2 * sum(bool(n.cell(column)) for n in records) > len(records) for column in unnamed)
    )


def _stray_heading(lines: Sequence[Line], header: Header, search: HeaderSearch) -> Line | None:
    """A row next to the header that may belong to it: groups above, or a translation below."""
    if header.start == header.end:
        return None
    if header.start and not lines[header.start].gap:
        above = lines[header.start - 1]
        over_figures = {*map(above.cell, search.measures_under(header.data - 1))} - {""}
        if len(over_figures) > 1 and not above.cells[0] and not above.texts[0].endswith(":"):
            return above
    return lines[header.data] if search.may_translate(header) else None


def _set_aside_head(
    lines: Sequence[Line], header: Header, stream: RowStream, builder: TableBuilder
) -> None:
    stated = builder.options.header_rows
    rows = [Reason.TITLE.of(line.row) for line in lines[: header.start]]
    rows += (
        Reason.METADATA.of(line.row)
        for index, line in enumerate(lines[header.start : header.data], header.start)
        if index >= header.end or (stated and line.row.line not in stated)
    )
    if header.data:
        rows += stream.skip_through(lines[header.data - 1].row.line)
    for row in sorted(rows, key=lambda row: row.line):
        builder.set_aside(row)


def _widened(
    header: Header, records: Sequence[Line], separator: str, builder: TableBuilder
) -> Header:
    """The header with a blank for each column that all records have, and that it does not name."""
    named = len(header.cells)
    if stated := builder.options.field_names:
        return header._replace(cells=header.cells + [""] * (len(stated) - named))
    lengths = Counter(len(line.cells) for line in records if any(line.cells[named:]))
    width, count = max(lengths.items(), key=lambda item: item[1], default=(0, 0))
    rows = [line for line in records if line.filled > 1]
    if count < 2 or count <= 0.9 * len(rows) or _has_cut_cells(rows, width - named, separator):
        return header
    if width == named + 1 and _are_row_names(header.cells[0], rows):
        builder.note(NoteKind.SHORT_HEADER.of(named, width, "last"))
        return header._replace(cells=["", *header.cells])
    builder.note(NoteKind.SHORT_HEADER.of(named, width, "first"))
    return header._replace(cells=header.cells + [""] * (width - named))


def _has_cut_cells(rows: Sequence[Line], extra: int, separator: str) -> bool:
    """Whether the extra cells may be the decimals of numbers that were written with a comma."""
    return separator == "," and all(
        sum(a.lstrip("-").isdigit() and b.isdigit() for a, b in pairwise(line.cells)) >= extra
        for line in rows
    )


def _are_row_names(first_header: str, rows: Sequence[Line]) -> bool:
    """R writes a name or a number before each row, and nothing above it."""
    firsts, name = [line.cells[0] for line in rows], plain_name(first_header)
    if len(set(firsts)) < len(firsts) or CODE_NAME.search(name) or name in _NAMES_OF_LABELS:
        return False
    are_numbered = firsts == [str(n) for n in range(1, len(rows) + 1)]
    return are_numbered or all(is_word(n.cells[0]) and not is_word(n.cells[1]) for n in rows)


def _named_width(header: Header, records: Sequence[Line]) -> int:
    """A header may end in separators. If most rows do too, there is no column there."""
    named = max((n for n, cell in enumerate(header.cells, 1) if cell), default=len(header.cells))
    has_more = sum(bool(line.cell(named)) for line in records) > len(records) / 2
    return len(header.cells) if has_more else named


def _is_prose(lines: Sequence[Line]) -> bool:
    """A page of notes, or a server's one-line excuse."""
    if len(lines) == 1 and lines[0].filled == 2:
        return any(" " in cell for cell in lines[0].cells)
    if any(line.filled > 1 for line in lines):
        return False
    return len(lines) == 1 or is_wordy(lines)


def is_wordy(lines: Sequence[Line]) -> bool:
    """Whether they are long sentences, and do not stand under a name such as a list would have."""
    texts = [line.text for line in lines]
    are_long = sum(map(len, texts)) > PROSE_CHARACTERS * len(texts)
    return are_long and has_sentences(lines) and (" " in texts[0] or texts[0].endswith(":"))


def has_sentences(lines: Sequence[Line]) -> bool:
    """Names, however long, seldom have a full stop after a word in lower case."""
    return sum(bool(_FULL_STOP.search(line.text)) for line in lines) > len(lines) / 8
