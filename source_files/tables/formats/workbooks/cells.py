"""The cells of a workbook as text. This runs in the child process, and imports little."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from source_files.errors import LimitError, SourceError, UnsupportedFormatError
from source_files.identify import BROKEN_ZIP, Format
from source_files.tables.formats.workbooks.formatting import (
    SheetFormatting,
    as_shown,
    formatting_of,
    is_xml,
)
from source_files.unpack import SourceFile

_CHUNK_CELLS = 20_000
_WORKBOOK_NAME = re.compile(r"\.(xls.?|ods)$", re.IGNORECASE)
_STATED_SIZE = re.compile(rb"<(\w+:)?dimension [^>]*/>")


class Chunk(NamedTuple):
    sheet: str
    first_row: int
    columns: list[list[str]]
    fractions: set[int]
    """The columns that hold a number with decimals, stored as a number."""


class Sheet(NamedTuple):
    """What comes before a sheet's chunks."""

    sheet: str
    merges: dict[tuple[int, int], tuple[int, int]]
    unsaved_formulas: list[str]


def workbook_cells(path: Path, name: str) -> Iterator[Sheet | Chunk]:
    with ThreadPoolExecutor(1) as thread:
        by_sheet = thread.submit(formatting_of, path)  # while calamine parses the first sheet
        for sheet, binary_merges in _sheets(path, name):
            yield from _sheet_cells(sheet, binary_merges, by_sheet.result()[sheet.name])


def _sheet_cells(
    sheet: Any, binary_merges: Any, formatting: SheetFormatting
) -> Iterator[Sheet | Chunk]:
    left = sheet.start[1] if sheet.start else 0  # calamine leaves out the empty margin
    ranges = [*formatting.merges, *binary_merges]
    merges = {(r + 1, c - left): (last + 1, end - left) for (r, c), (last, end) in ranges}
    unsaved = formatting.unsaved
    yield Sheet(sheet.name, merges, list(unsaved.values()))
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else iter([[""]])
    top = 0
    while chunk := list(islice(rows, _CHUNK_CELLS // max(sheet.width, 1) + 1)):
        columns = list(zip(*chunk, strict=True))
        kinds = [set(map(type, cells)) for cells in columns]
        fractions = {
            n for n, cells in enumerate(columns) if float in kinds[n] and _has_fraction(cells)
        }
        texts = [_texts(cells, kinds[n], formatting) for n, cells in enumerate(columns)]
        for column, cells in enumerate(texts, left):
            if formats := formatting.code_formats.get(column):
                for row in formats.keys() & range(top, top + len(chunk)):
                    cells[row - top] = as_shown(cells[row - top], formats[row])
            if unsaved:
                cells[:] = ["" if (n, column) in unsaved else t for n, t in enumerate(cells, top)]
        yield Chunk(sheet.name, top + 1, texts, fractions)
        top += len(chunk)


def _sheets(path: Path, name: str) -> Iterator[tuple[Any, list[Any]]]:
    import python_calamine as calamine

    try:
        try:
            # From a stream, calamine would hold the file in memory three times over.
            workbook = calamine.CalamineWorkbook.from_path(path)
        except (calamine.CalamineError, ValueError):
            workbook = calamine.CalamineWorkbook.from_filelike(_mended(path))
    except (calamine.CalamineError, *BROKEN_ZIP, RuntimeError, EOFError, zlib.error):
        # Word and ArcGIS files, which come along in zips, have the same container as XLS.
        refusal = SourceError if _WORKBOOK_NAME.search(name) else UnsupportedFormatError
        raise refusal(f"{name}: is damaged, has a password, or is not a workbook") from None
    is_binary = not is_xml(path)
    for metadata in workbook.sheets_metadata:
        if metadata.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        try:
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=is_binary)
        except calamine.CalamineError as error:
            if str(error).startswith("Cell limit"):
                raise LimitError(f"{name}, sheet {metadata.name!r}: {error}") from None
            if not str(error).startswith("Range is missing"):
                raise
            workbook = calamine.CalamineWorkbook.from_filelike(_mended(path))
            sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
        yield sheet, sheet.merged_cell_ranges if is_binary else []


def _mended(path: Path) -> io.BytesIO:
    """A copy without what calamine refuses, and spreadsheet programs do not mind.

    The name may end wrongly, a sheet's size may be rows alone (`1:58`), or a member have two dates.
    """
    if SourceFile(path).format is Format.XLS:
        return io.BytesIO(path.read_bytes())
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as mended:
        for member in original.namelist():
            mended.writestr(member, _STATED_SIZE.sub(b"", original.read(member), count=1))
    copy.seek(0)
    return copy


def _has_fraction(cells: tuple[Any, ...]) -> bool:
    return not all(cell.is_integer() for cell in cells if type(cell) is float)


def _texts(cells: tuple[Any, ...], kinds: set[type], formatting: SheetFormatting) -> list[str]:
    if formatting.raised:
        cells = tuple(formatting.raised.get(c.strip(), c) if type(c) is str else c for c in cells)
    if kinds == {str}:
        return list(cells)
    return [
        cell
        if type(cell) is str
        else repr(cell).removesuffix(".0")
        if type(cell) is float
        else _rare_text(cell)
        for cell in cells
    ]


def _rare_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}{str(rest)[1:]}"
    return getattr(cell, "value", None) or str(cell)  # an error cell's value is its `#REF!`
