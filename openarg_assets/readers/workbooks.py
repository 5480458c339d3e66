"""XLSX, XLS and ODS: a table from every sheet that has one."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from openarg_assets.readers.builder import TableBuilder
from openarg_assets.readers.child import in_child
from openarg_assets.readers.grid import read_grid
from openarg_assets.readers.table import ReadOptions, Row, Table
from openarg_assets.readers.workbook_cells import workbook_cells
from source_files.errors import SourceError


def read_workbook(path: Path, name: str, options: ReadOptions) -> Iterator[Table | SourceError]:
    """For each sheet, its table or the reason that it has none."""
    with closing(in_child(name, options.memory_bytes, workbook_cells, str(path), name)) as chunks:
        for sheet, sheet_chunks in groupby(chunks, key=itemgetter(0)):
            fractions: set[int] = set()
            builder = TableBuilder(f"{name}, sheet {sheet!r}", options)
            try:
                yield read_grid(_rows(sheet_chunks, fractions), sheet, builder, fractions)
            except SourceError as error:
                yield error


def _rows(chunks: Iterable[Any], fractions: set[int]) -> Iterator[Row]:
    for _, number, rows, chunk_fractions in chunks:
        fractions |= chunk_fractions
        yield from map(Row, range(number, number + len(rows)), rows)
