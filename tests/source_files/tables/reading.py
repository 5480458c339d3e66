"""Ways to write a file and see what the readers make of it."""

import io

import openpyxl

from source_files.tables.options import ReadOptions
from source_files.tables.read import read_tables
from source_files.unpack import SourceFile


def tables_in(path, skipped=None, **options):
    return list(read_tables(SourceFile(path), ReadOptions(**options), skipped))


def rows_of(table):
    """The rows, spelled as they go to Postgres."""
    return [
        list(row)
        for batch in table.batches()
        for row in zip(*(values.to_pylist() for values in batch), strict=True)
    ]


def names_of(table):
    return [column.name for column in table.columns]


def types_of(table):
    return [column.type for column in table.columns]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def notes_of(table):
    return "\n".join(map(str, table.notes))
