"""XLSX, XLS and ODS: a table from every sheet, but for a cover, contents or notes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count, groupby, islice, pairwise
from operator import attrgetter
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from source_files.errors import SourceError, UnsupportedFormatError
from source_files.tables.builder import TableBuilder
from source_files.tables.column_names import plain_name
from source_files.tables.formats.child import in_child
from source_files.tables.formats.workbooks.cells import Chunk, Sheet, workbook_cells
from source_files.tables.layout.grid import Grid, read_grid
from source_files.tables.layout.rows import Line, is_figure
from source_files.tables.layout.sample import PROSE_CHARACTERS, has_sentences, is_wordy
from source_files.tables.layout.stream import Item, RowBatch, RowStream
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import GridRow, Reason, SourceTable
from source_files.unpack import SourceFile

_CELLS_OF_A_RECORD = 3
# Front matter
_MAX_ROWS = 500
_MAX_WIDTH = 3
_ROWS_PER_PARAGRAPH = 8
_MIN_ROWS_OF_LIST = 5
_BULLET_OR_KEY = re.compile(r"\W+|.*:")
_CONTENTS = re.compile(r"^(table_of_)?contents$|^inhalt$|^sommaire$")
_NAME = re.compile(
    r"(table_of_|explanatory_|technical_)?(cover|contents?|index|(foot)?notes|notice|about|read_?me"
    r"|info(rmation)?|introduction|disclaimer|copyright|[ei]nquiries|contacts?|portada|caratula"
    r"|indice|contenidos?|notas|sommaire|inhalt|titel(blatt|seite)?|impressum)(_?(sheet|page))?"
)


def read_workbook(file: SourceFile, options: ReadOptions) -> Iterator[SourceTable | SourceError]:
    name = file.name
    with (
        file.on_disk(options.scratch) as path,
        closing(in_child(name, options.memory_bytes, workbook_cells, path, name)) as messages,
    ):
        yield from read_sheets(
            (sheet, _grid(own, TableBuilder(f"{name}, sheet {sheet!r}", options.within(sheet))))
            for sheet, own in groupby(messages, key=attrgetter("sheet"))
        )


def _grid(messages: Iterator[Any], builder: TableBuilder) -> Grid:
    sheet: Sheet = next(messages)
    if cells := sheet.unsaved_formulas:
        builder.note(NoteKind.UNSAVED_FORMULAS.of(len(cells), cells[0]))
    return Grid(_items(messages, builder), builder, sheet.merges)


def _items(chunks: Iterable[Chunk], builder: TableBuilder) -> Iterator[Item]:
    """A chunk goes as one batch, unless it is the last or may have titles or notes in it."""
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        builder.fractions |= chunk.fractions
        full = (cells for cells in chunk.columns if "" not in cells and " " not in cells)
        if following and len(list(islice(full, _CELLS_OF_A_RECORD))) == _CELLS_OF_A_RECORD:
            columns = [pa.array(cells, pa.string()) for cells in chunk.columns]
            lines = range(chunk.first_row, chunk.first_row + len(columns[0]))
            yield RowBatch(columns, lines, partial(_rows, chunk))
        else:
            yield from _rows(chunk)


def _rows(chunk: Chunk) -> Iterator[GridRow]:
    return map(GridRow, count(chunk.first_row), map(list, zip(*chunk.columns, strict=True)))


def read_sheets(sheets: Iterable[tuple[str, Grid]]) -> Iterator[SourceTable | SourceError]:
    """For each sheet, its table or the reason that it has none.

    The last table carries the rows of the front matter. A workbook that has nothing but
    front matter is read as if it had none.
    """
    front_matter: list[tuple[str, Grid, list[Line]]] = []
    last: SourceTable | None = None
    for name, grid in sheets:
        lines, grid = _lines_if_short(grid)
        if _is_front_matter(name, lines) and not _is_wanted(grid):
            front_matter.append((name, grid, lines))
            continue
        for table in read_grid(grid):
            if isinstance(table, SourceError):
                yield table
            else:
                yield from filter(None, [last])
                last = table
    if last is None:
        yield from (table for _, grid, _ in front_matter for table in read_grid(grid))
        return
    rows = []
    for name, grid, lines in front_matter:
        rows += [Reason.FRONT_MATTER.of(line.row, name) for line in lines]
        yield UnsupportedFormatError(
            f"{grid.builder.place}: is a cover, contents or notes, and its rows are set aside; "
            "set header_rows for that part if it is a table"
        )
    yield replace(last, front_matter=rows)


def _lines_if_short(grid: Grid) -> tuple[list[Line], Grid]:
    """All of a short sheet's lines, and the grid as it was before they were taken from it."""
    head = []
    for item in grid.items:
        head.append(item)
        if not isinstance(item, GridRow) or len(head) > _MAX_ROWS:
            return [], grid._replace(items=chain(iter(head), grid.items))
    return RowStream(iter(head)).peek(_MAX_ROWS), grid._replace(items=iter(head))


def _is_wanted(grid: Grid) -> bool:
    """Whether the user says how to read the sheet, or its table has landed before."""
    options = grid.builder.options
    is_stated = options.header_rows is not None or options.keep_all_rows
    return is_stated or options.part in options.earlier


def _is_front_matter(name: str, lines: list[Line]) -> bool:
    """It has next to no figures, and either says what it is, or is laid out as a page of text."""
    if len(lines) < 2:
        return any(line.filled <= 2 for line in lines)
    # A first cell may be the number of a note, and contents may give page numbers.
    first_figures = (next(filter(is_figure, line.texts[1:]), "") for line in lines)
    figures = list(filter(None, first_figures))
    are_pages = all(map(str.isdecimal, figures)) and figures == sorted(figures, key=int)
    is_contents = are_pages and _CONTENTS.search(plain_name(name))
    if not is_contents and (len(figures) > len(lines) // 10 or _is_mostly_records(lines)):
        return False
    usual_width = sorted(line.filled for line in lines)[len(lines) // 2]
    if _NAME.fullmatch(plain_name(name)):
        return usual_width <= _MAX_WIDTH
    gaps = sum(line.gap > 0 for line in lines[1:])
    has_paragraphs = gaps > max(2, len(lines) / _ROWS_PER_PARAGRAPH) and has_sentences(lines)
    return usual_width == 1 and (has_paragraphs or is_wordy(lines))


def _is_mostly_records(lines: list[Line]) -> bool:
    """Whether it is a table or a list, whatever its name. Better to land notes than to lose one."""
    labels = [line.texts[0] for line in lines if line.filled > 1]
    if sum(not _BULLET_OR_KEY.fullmatch(label) for label in labels) > max(2, len(lines) / 2):
        return True
    is_unbroken = sum(line.gap > 0 for line in lines[1:]) <= 1
    are_short = sum(len(line.text) for line in lines) <= PROSE_CHARACTERS * len(lines)
    return len(lines) >= _MIN_ROWS_OF_LIST and is_unbroken and are_short
