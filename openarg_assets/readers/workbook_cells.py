"""The cells of a workbook as text. This runs in the child process, and imports little."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from source_files.errors import SourceError

_CHUNK_CELLS = 50_000


def workbook_cells(path: str, name: str) -> Iterator[tuple[str, int, list[list[str]], set[int]]]:
    """Chunks of rows: their sheet, first row number, cells, and columns with real fractions."""
    import python_calamine as calamine

    try:
        with open(path, "rb") as stream:  # noqa: PTH123 (by content, whatever the name ends in)
            workbook = calamine.CalamineWorkbook.from_filelike(stream)
    except calamine.PasswordError:
        raise SourceError(f"{name}: is protected by a password") from None
    for metadata in workbook.sheets_metadata:
        if metadata.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
        rows = sheet.iter_rows(preserve_errors=True) if sheet.height else iter([[""]])
        number = 1
        while chunk := list(islice(rows, _CHUNK_CELLS // max(sheet.width, 1) + 1)):
            fractions: set[int] = set()
            columns = [
                _texts(cells, n, fractions) for n, cells in enumerate(zip(*chunk, strict=True))
            ]
            yield metadata.name, number, list(map(list, zip(*columns, strict=True))), fractions
            number += len(chunk)


def _texts(cells: tuple[Any, ...], column: int, fractions: set[int]) -> list[str]:
    if any(type(cell) is float and not cell.is_integer() for cell in cells):
        fractions.add(column)
    return [cell if type(cell) is str else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}{str(rest)[1:]}"
    return str(cell)
