"""XLSX, XLS and ODS: a table from every sheet that has one."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count, groupby, islice, pairwise
from operator import attrgetter
from typing import Any

import pyarrow as pa

from source_files.errors import SourceError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.child import in_child
from source_files.tables.formats.workbooks.cells import Chunk, Sheet, workbook_cells
from source_files.tables.formats.workbooks.front_matter import read_sheets
from source_files.tables.layout.grid import Grid
from source_files.tables.layout.rows import Item, RowBatch
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import GridRow, SourceTable
from source_files.unpack import SourceFile

_CELLS_OF_A_RECORD = 3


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
            yield RowBatch([pa.array(c, pa.string()) for c in chunk.columns], partial(_rows, chunk))
        else:
            yield from _rows(chunk)


def _rows(chunk: Chunk) -> Iterator[GridRow]:
    return map(GridRow, count(chunk.first_row), map(list, zip(*chunk.columns, strict=True)))
