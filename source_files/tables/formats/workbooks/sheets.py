"""XLSX, XLS and ODS: a table from every sheet that has one."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count, groupby, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from source_files.errors import SourceError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.child import in_child
from source_files.tables.formats.workbooks.cells import Chunk, Sheet, workbook_cells
from source_files.tables.layout.grid import read_grid
from source_files.tables.layout.stream import Block, Item
from source_files.tables.notes import NoteKind
from source_files.tables.options import ReadOptions
from source_files.tables.table import Row, SourceTable

_CELLS_OF_A_RECORD = 3


def read_workbook(
    path: Path, name: str, options: ReadOptions
) -> Iterator[SourceTable | SourceError]:
    """For each sheet, its table or the reason that it has none."""
    with closing(in_child(name, options.memory_bytes, workbook_cells, path, name)) as chunks:
        for sheet, messages in groupby(chunks, key=attrgetter("sheet")):
            builder = TableBuilder(f"{name}, sheet {sheet!r}", options.within(sheet))
            try:
                yield _read_sheet(messages, builder)
            except SourceError as error:
                yield error


def _read_sheet(messages: Iterator[Any], builder: TableBuilder) -> SourceTable:
    sheet: Sheet = next(messages)
    if sheet.unsaved_formulas:
        builder.note(NoteKind.UNSAVED_FORMULAS.of(sheet.unsaved_formulas, sheet.first_unsaved))
    fractions: set[int] = set()
    return read_grid(_items(messages, fractions), builder, fractions, sheet.merges)


def _items(chunks: Iterable[Chunk], fractions: set[int]) -> Iterator[Item]:
    """A chunk goes as one block, unless it is the last or may have titles or notes in it."""
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        fractions |= chunk.fractions
        full = (cells for cells in chunk.columns if "" not in cells and " " not in cells)
        if following and len(list(islice(full, _CELLS_OF_A_RECORD))) == _CELLS_OF_A_RECORD:
            yield Block([pa.array(c, pa.string()) for c in chunk.columns], partial(_rows, chunk))
        else:
            yield from _rows(chunk)


def _rows(chunk: Chunk) -> Iterator[Row]:
    return map(Row, count(chunk.first_row), map(list, zip(*chunk.columns, strict=True)))
