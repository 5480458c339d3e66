"""The tables in a grid of cells, be it a CSV file or a sheet."""

from collections.abc import Iterator
from itertools import count, dropwhile
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.layout.detection import BodyDetection, detect_head
from source_files.tables.layout.headings import Heading
from source_files.tables.layout.reader import Reader
from source_files.tables.layout.rows import Merges
from source_files.tables.layout.sample import Sample, first_lines
from source_files.tables.layout.stream import Item, RowStream
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import FIGURES, SourceTable

_ON_HEADER = (NoteKind.NO_HEADER, NoteKind.SHORT_HEADER, NoteKind.HEADER_IN_DOUBT)


class Grid(NamedTuple):
    items: Iterator[Item]
    builder: TableBuilder
    merges: Merges = MappingProxyType({})
    separator: str = ""
    """What the cells were cut at, if they come from text."""


def read_grid(grid: Grid) -> Iterator[SourceTable | SourceError]:
    """Its table, or why it has none. Each further header starts a part: `block 2`, `block 3`."""
    stream, first, builder = RowStream(grid.items), grid.builder, grid.builder
    was_split = False
    for number in count(2):
        try:
            table = _read_table(stream, grid._replace(builder=builder))
        except SourceError as error:
            # What has no table is skipped, but not rows that would have landed without the split.
            yield SourceError(f"{error}, or else keep_all_rows") if was_split else error
            return
        if not (start := table.dialect.next_table_row) or not stream.has_more:
            yield table
            return
        options = _options_from(start, first.options, f"block {number}")
        if was_split := not builder.options.next_table_row:
            is_new = table.part in options.earlier and options.part not in options.earlier
            kind = NoteKind.NEWLY_SPLIT if is_new else NoteKind.SPLIT
            table.notes.append(kind.of(options.part, line=start))
        yield table
        builder = first.for_part(f"{first.place}, block {number}", options)


def _read_table(stream: RowStream, grid: Grid) -> SourceTable:
    _, builder, merges, separator = grid
    stream.start_table(builder.options)
    sample = Sample(first_lines(stream, builder), merges)
    skipped = len(stream.layout.comment_rows)
    detect_head(sample, stream.layout, builder)
    if len(stream.layout.comment_rows) > skipped:
        sample = Sample(first_lines(stream, builder), merges)
    heading = Heading(sample, stream.layout.header_rows, separator, builder)
    rows = stream if builder.options.keep_all_rows else BodyDetection(stream, heading, builder)
    table = Reader(stream, heading, merges, builder).read(rows)
    _note_unnamed_figures(table)
    damaged = (row for row in table.set_aside if row.kind.is_damage)
    if not table.row_count and (row := next(damaged, None)):
        raise UnsupportedFormatError(
            f"{builder.place}: no row fits the header; line {row.line} {row.reason}. "
            "Set header_rows, field_names or delimiter"
        )
    return table


def _options_from(start: int, first: ReadOptions, name: str) -> ReadOptions:
    """A further table has the first one's options, but for those that are about that table."""
    options = replace(first, field_names=(), footer_rows=0).within(name)
    if min(options.header_rows or [start]) < start or options.header_rows == first.header_rows:
        options = replace(options, header_rows=None)
    if (options.next_table_row or 0) <= start:
        options = replace(options, next_table_row=None)
    return options


def _note_unnamed_figures(table: SourceTable) -> None:
    """Labels before the first header often have none, but figures after it need one."""
    columns = dropwhile(lambda column: not column.header, table.columns)
    unnamed = [c.name for c in columns if not c.header and c.type in FIGURES]
    if unnamed and not any(note.kind in _ON_HEADER for note in table.notes):
        table.notes.append(NoteKind.UNNAMED_FIGURES.of(len(unnamed), unnamed[0]))
