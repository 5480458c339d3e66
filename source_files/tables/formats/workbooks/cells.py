"""The cells of a workbook as text. This runs in the child process, and imports little."""

import io
import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from source_files.errors import LimitError, SourceError, UnsupportedFormatError

_CHUNK_CELLS = 50_000
_WORKBOOK_NAME = re.compile(r"\.(xls.?|ods)$", re.IGNORECASE)
_STATED_SIZE = re.compile(rb"<(\w+:)?dimension [^>]*/>")


class Chunk(NamedTuple):
    sheet: str
    first_row: int
    columns: list[list[str]]
    fractions: set[int]
    """The columns that hold a number with decimals, stored as a number."""


def workbook_cells(path: Path, name: str) -> Iterator[Chunk]:
    for sheet in _sheets(path, name):
        rows = sheet.iter_rows(preserve_errors=True) if sheet.height else iter([[""]])
        number = 1
        while chunk := list(islice(rows, _CHUNK_CELLS // max(sheet.width, 1) + 1)):
            columns = list(zip(*chunk, strict=True))
            fractions = {n for n, cells in enumerate(columns) if _has_fraction(cells)}
            yield Chunk(sheet.name, number, list(map(_texts, columns)), fractions)
            number += len(chunk)


def _sheets(path: Path, name: str) -> Iterator[Any]:
    import python_calamine as calamine

    # Given a path, calamine would trust the end of its name.
    try:
        with path.open("rb") as stream:
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
    except calamine.CalamineError:
        # Word and ArcGIS files, which come along in zips, have the same container as XLS.
        refusal = SourceError if _WORKBOOK_NAME.search(name) else UnsupportedFormatError
        raise refusal(f"{name}: is damaged, has a password, or is not a workbook") from None
    for metadata in workbook.sheets_metadata:
        if metadata.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        try:
            yield workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
        except calamine.CalamineError as error:
            if str(error).startswith("Cell limit"):
                raise LimitError(f"{name}, sheet {metadata.name!r}: {error}") from None
            if not str(error).startswith("Range is missing"):
                raise
            workbook = calamine.CalamineWorkbook.from_filelike(_without_stated_sizes(path))
            yield workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)


def _without_stated_sizes(path: Path) -> io.BytesIO:
    """LibreOffice may state a sheet's size as rows alone (`1:58`), which calamine refuses."""
    import zipfile

    copy = io.BytesIO()
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(copy, "w") as mended:
        for member in original.namelist():
            mended.writestr(member, _STATED_SIZE.sub(b"", original.read(member), count=1))
    copy.seek(0)
    return copy


def _has_fraction(cells: tuple[Any, ...]) -> bool:
    return not all(cell.is_integer() for cell in cells if type(cell) is float)


def _texts(cells: tuple[Any, ...]) -> list[str]:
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
