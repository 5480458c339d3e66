"""XLSX, XLS and ODS: a table from every sheet that has one."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count, groupby
from operator import attrgetter
from pathlib import Path

from source_files.errors import SourceError
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.child import in_child
from source_files.tables.formats.workbooks.cells import Chunk, workbook_cells
from source_files.tables.layout.grid import read_grid
from source_files.tables.options import ReadOptions
from source_files.tables.table import Row, Table


def read_workbook(path: Path, name: str, options: ReadOptions) -> Iterator[Table | SourceError]:
    """For each sheet, its table or the reason that it has none."""
    with closing(in_child(name, options.memory_bytes, workbook_cells, path, name)) as chunks:
        for sheet, sheet_chunks in groupby(chunks, key=attrgetter("sheet")):
            fractions: set[int] = set()
            builder = TableBuilder(f"{name}, sheet {sheet!r}", options.within(sheet))
            try:
                yield read_grid(_rows(sheet_chunks, fractions), builder, fractions)
            except SourceError as error:
                yield error


def _rows(chunks: Iterable[Chunk], fractions: set[int]) -> Iterator[Row]:
    for chunk in chunks:
        fractions |= chunk.fractions
        yield from map(Row, count(chunk.first_row), map(list, zip(*chunk.columns, strict=True)))
