"""The tables that a reader of typed columns sends from its child process."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from source_files.tables.arrays import size_of
from source_files.tables.builder import TableBuilder
from source_files.tables.formats.child import in_child
from source_files.tables.formats.columnar.values import Message, TableStart, TextColumns
from source_files.tables.notes import Note
from source_files.tables.options import ReadOptions
from source_files.tables.table import SourceTable
from source_files.unpack import SourceFile


class _Collector:
    def __init__(self, name: str, start: TableStart, options: ReadOptions) -> None:
        place = f"{name}, table {start.part!r}" if start.part else name
        self.builder = TableBuilder(place, options.within(start.part))
        self.builder.check_width(len(start.headers))
        self._headers = [header.strip() for header in start.headers]
        self._fractions: set[int] = set()
        self._nested: set[int] = set()

    def add(self, chunk: TextColumns) -> None:
        self.builder.add(list(map(self.builder.tidy, chunk.columns)))
        self._fractions |= chunk.fractions
        self._nested |= chunk.nested

    def finish(self) -> SourceTable:
        return self.builder.finish(self._headers, self._fractions, self._nested)


def read_columns(
    file: SourceFile,
    options: ReadOptions,
    reader: Callable[..., Iterator[Message]],
    *arguments: Any,
) -> Iterator[SourceTable]:
    """The tables of `reader(*arguments)`. Their values are held to the file's unpacking limits."""
    table, size = None, 0
    with closing(in_child(file.name, options.memory_bytes, reader, *arguments)) as messages:
        for message in messages:
            if isinstance(message, TableStart):
                if table:
                    yield table.finish()
                table = _Collector(file.name, message, options)
            elif table and isinstance(message, Note):
                table.builder.note(message)
            elif table:
                # A few bytes of Parquet can stand for billions of rows, even of empty ones.
                size += sum(size_of(values) + len(values) for values in message.columns)
                file.check_unpacked_size(size)
                table.add(message)
    if table:
        yield table.finish()
