"""Ways to write a file and see what the readers make of it."""

import io
import re
import tomllib
import zipfile

import msgspec
import openpyxl

from source_files.tables.options import Dialect, ReadOptions
from source_files.tables.read import read_tables
from source_files.unpack import SourceFile
from tests.archives import zipped


def tables_in(path, skipped=None, **options):
    return list(read_tables(SourceFile(path), ReadOptions(**options), skipped))


def options_in(toml):
    """Reading options as a user writes them in civiclake.toml."""
    return msgspec.convert(tomllib.loads(toml), Dialect).stated()


def advice_of(*tables):
    """The TOML that their warnings end in."""
    warnings = (str(note) for table in tables for note in table.warnings if note.fix)
    settings = (re.split(r"[;,] set ", warning)[-1] for warning in warnings)
    return "\n".join(re.sub(r'(?<=["\]\d]) and (?=\w+[. ])', "\n", each) for each in settings)


def contents_of(tables):
    return [(t.part, names_of(t), types_of(t), rows_of(t)) for t in tables]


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


def edited(book, member, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    return zipped(members | {member: members[member].replace(old, new)})


def ods_cell(attributes, text):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def opendocument(rows):
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": "<office:document-content><office:body><office:spreadsheet>"
        f'<table:table table:name="Hoja">{table}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    }
    return zipped(members)
