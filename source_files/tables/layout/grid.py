"""The table in a grid of cells, be it a CSV file or a sheet: titles, header, rows and footnotes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import dropwhile
from types import MappingProxyType
from typing import NamedTuple

from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.layout.blocks import Block
from source_files.tables.layout.body import Body
from source_files.tables.layout.header import Header, find_header, header_of, no_header
from source_files.tables.layout.headings import named_width, widened
from source_files.tables.layout.rows import Item, Line, Merges, RowStream, is_figure, is_word
from source_files.tables.layout.sample import DIGITS, Sample, is_prose
from source_files.tables.notes import NoteKind
from source_files.tables.table import FIGURES, Reason, SourceTable

_ROWS_OF_SAMPLE = 100
_ROWS_OF_PLAIN_SAMPLE = 11
_COMMENT_ROWS = 400
_ROWS_WITH_LINKS = 3
_MAX_TITLES = 20
_LINK = re.compile(r"(back|return) to .*(contents|index|menu)|volver al [ií]ndice", re.IGNORECASE)
_ON_HEADER = (NoteKind.NO_HEADER, NoteKind.SHORT_HEADER, NoteKind.HEADER_IN_DOUBT)
# What all of a column's values may have, and its name has not: digits, capitals, another script.
_TRAITS = (DIGITS.search, str.isupper, re.compile(r"@|://|[\u0370-\u1dff\u2e80-\ud7ff]").search)


class Grid(NamedTuple):
    items: Iterator[Item]
    builder: TableBuilder
    merges: Merges = MappingProxyType({})
    separator: str = ""
    """What the cells were cut at, if they come from text."""


def read_grid(grid: Grid) -> SourceTable:
    items, builder, merges, separator = grid
    stream = RowStream(items, builder.options)
    lines, usual_gap = _first_lines(stream, builder)
    sample = Sample(lines, merges)
    header = _header(sample, builder)
    _set_aside_head(lines, header, stream, builder)
    if separator:
        names = widened(header.cells, lines[header.data :], separator, builder)
        header = header._replace(cells=names)
    block = Block(sample, header)
    if separator and header.end - header.start == 1:
        stated = builder.options.field_names
        block.named_width = max(named_width(header.cells, block.records), len(stated))
    headers = Body(builder, stream, block, merges, usual_gap).read()
    table = builder.finish(headers, margin=block.width)
    _note_unnamed_figures(table)
    damaged = (row for row in table.set_aside if row.kind.is_damage)
    if not table.row_count and (row := next(damaged, None)):
        raise UnsupportedFormatError(
            f"{builder.place}: no row fits the header; line {row.line} {row.reason}. "
            "Set header_rows, field_names or delimiter"
        )
    return table


def table_or_error(grid: Grid) -> SourceTable | SourceError:
    """For a file of several grids, in which one that is no table does not stop the others."""
    try:
        return read_grid(grid)
    except SourceError as error:
        return error


def _first_lines(stream: RowStream, builder: TableBuilder) -> tuple[list[Line], int]:
    """The rows that show the layout, and how many blank rows stand between any two."""
    lines = stream.peek(_ROWS_OF_PLAIN_SAMPLE)
    if not lines:
        raise UnsupportedFormatError(f"{builder.place}: has no rows")
    last_stated_line = max(builder.options.header_rows or [0])
    if lines[0].is_comment:
        lines = stream.peek(_ROWS_OF_SAMPLE + _COMMENT_ROWS + last_stated_line)
    elif last_stated_line or not _is_plain(lines):
        lines = stream.peek(_ROWS_OF_SAMPLE + last_stated_line)
    builder.check_width(max(len(line.cells) for line in lines))
    # Some programs put a blank line after every row.
    usual_gap = min(line.gap for line in lines[1:]) if len(lines) > 2 else 0
    if usual_gap:
        lines = [line._replace(gap=max(0, line.gap - usual_gap)) for line in lines]
    lines[:_ROWS_WITH_LINKS] = map(_without_link, lines[:_ROWS_WITH_LINKS])
    return lines, usual_gap


def _is_plain(lines: Sequence[Line]) -> bool:
    """Whether they are a row of names and its records, so that a few rows show the layout."""
    names = lines[0].cells
    is_even = all(len(line.cells) == len(names) and not line.gap for line in lines)
    may_be_plain = is_even and len(lines) > 1 and len(names) > 2
    return may_be_plain and all(map(is_word, names)) and lines[1].has_figures


def _without_link(line: Line) -> Line:
    """Beside a title, a link to the workbook's contents would make the two pass for a header."""
    if line.filled != 2:
        return line
    cells = ["" if _LINK.fullmatch(cell) else cell for cell in line.cells]
    return line._replace(cells=cells) if any(cells) else line


def _header(sample: Sample, builder: TableBuilder) -> Header:
    lines, stated = sample.lines, builder.options.header_rows
    if stated is None:
        if is_prose(lines):
            raise UnsupportedFormatError(
                f"{builder.place}: is text, not a table: {lines[0].text!r}"
            )
        header = find_header(sample)
        _note_doubts(sample, header, builder)
    elif not stated:
        header = no_header(sample, 0)
    elif levels := [index for index, line in enumerate(lines) if line.number in stated]:
        header = header_of(sample, levels)
    else:
        raise SourceError(
            f"{builder.place}: no row starts on the lines of header_rows, {[*stated]}"
        )
    return header._replace(data=header.end) if builder.options.keep_all_rows else header


def _set_aside_head(
    lines: Sequence[Line], header: Header, stream: RowStream, builder: TableBuilder
) -> None:
    stated = builder.options.header_rows
    rows = [Reason.TITLE.of(line.row) for line in lines[: header.start]]
    rows += (
        Reason.METADATA.of(line.row)
        for index, line in enumerate(lines[header.start : header.data], header.start)
        if index >= header.end or (stated and line.number not in stated)
    )
    if header.data:
        rows += stream.skip_through(lines[header.data - 1].number)
    for row in sorted(rows, key=lambda row: row.line):
        builder.set_aside(row)


# Warnings about a header that may be wrong


def _note_doubts(sample: Sample, header: Header, builder: TableBuilder) -> None:
    lines = sample.lines
    if header.start == header.end and not builder.options.field_names:
        builder.note(NoteKind.NO_HEADER.of(lines[header.start].text))
    if records := _like_records(lines[: header.start]):
        builder.note(records[0].note(NoteKind.RECORDS_ABOVE))
    elif _may_be_cut_short(lines, header):
        builder.note(lines[header.start].note(NoteKind.HEADER_IN_DOUBT))
    elif not builder.options.keep_all_rows and (line := _stray_heading(sample, header)):
        builder.note(line.note(NoteKind.STRAY_HEADING))


def _like_records(titles: Sequence[Line]) -> Sequence[Line]:
    """The titles that may be records: several with figures, or all if they are very many."""
    titles = [n for n in titles if not (n.is_comment or n.has_key)]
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
        and not (above.is_comment or above.has_key)
        and any(2 * sum(bool(n.cell(column)) for n in records) > len(records) for column in unnamed)
    )


def _stray_heading(sample: Sample, header: Header) -> Line | None:
    """A row next to the header that may belong to it: groups above, or a translation below."""
    lines = sample.lines
    if header.start == header.end:
        return None
    if header.start and not lines[header.start].gap:
        above = lines[header.start - 1]
        over_figures = {*map(above.cell, sample.measures_under(header.data - 1))} - {""}
        if len(over_figures) > 1 and not above.cells[0] and not above.has_key:
            return above
    return lines[header.data] if _may_translate(sample, header) else None


def _may_translate(sample: Sample, header: Header) -> bool:
    """Whether the first record may be the header in another language. Over text, it is a guess."""
    if header.data + 2 >= len(sample.lines):
        return False
    line, *following = sample.lines[header.data :]
    if line.filled < max(2, sum(map(bool, header.cells))) or DIGITS.search(line.text):
        return False
    signs, values = 0.0, sample.values_under(header.data) - {0}
    for column, (name, cell) in enumerate(zip(header.cells, line.cells, strict=False)):
        below = Counter(filter(None, (n.cell(column) for n in following)))
        if cell in below:
            return False
        if not is_word(cell) or below.total() < 2:
            continue
        if _are_cognates(name, cell) and not any(_are_cognates(name, b) for b in below):
            signs += 1
        elif column in values or min(below.values()) > 2:
            signs += 0.5  # A record may have a word for a figure, or be of a rare kind.
        else:
            signs += any(all(map(has, below)) and not has(cell) for has in _TRAITS)
    return signs >= 1


def _are_cognates(name: str, cell: str) -> bool:
    """`Code` and `Código` are. `Region` and `Region A` are a name and its value."""
    a, b = plain_name(name), plain_name(cell)
    is_value_of = set(a.split("_")) < set(b.split("_"))
    return len(b) > 1 and not is_value_of and SequenceMatcher(None, a, b).ratio() >= 0.6


def _note_unnamed_figures(table: SourceTable) -> None:
    """Labels before the first header often have none, but figures after it need one."""
    columns = dropwhile(lambda column: not column.header, table.columns)
    unnamed = [c.name for c in columns if not c.header and c.type in FIGURES]
    if unnamed and not any(note.kind in _ON_HEADER for note in table.notes):
        table.notes.append(NoteKind.UNNAMED_FIGURES.of(len(unnamed), unnamed[0]))
