"""Rows as an Excel workbook, in which no value is altered and no text is a formula."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import xlsxwriter

from civiclake.cli.output import OutputRow, as_text
from civiclake.errors import CiviclakeError

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# Excel keeps 15 digits, and its calendar is wrong before this day. Other values go as text.
NUMBER_LIMIT = 10**15
FIRST_DAY = (1900, 3, 1)
_TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_OTHER_FILES = "Write .parquet or .csv, or ask for less."


def write_workbook(columns: Sequence[str], rows: Iterable[OutputRow], path: Path) -> None:
    if len(columns) > MAX_COLUMNS:
        raise CiviclakeError(f"A sheet holds {MAX_COLUMNS:,} columns. {_OTHER_FILES}")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as spool:
        options = {"constant_memory": True, "tmpdir": spool, "use_zip64": True}
        book = xlsxwriter.Workbook(str(path), options)
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for index, name in enumerate(columns):
            sheet.set_column(index, index, min(max(len(name) + 2, 19), 50))
        for number, row in enumerate(chain([columns], rows)):
            if number > MAX_ROWS:
                raise CiviclakeError(f"A sheet holds {MAX_ROWS:,} rows. {_OTHER_FILES}")
            for index, value in enumerate(row):
                if value is not None and not _write_typed(sheet, number, index, value, formats):
                    _write_text(sheet, number, index, as_text(value), columns[index])
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_typed(sheet: Any, row: int, column: int, value: Any, formats: dict[Any, Any]) -> bool:
    """False if Excel has no type that holds the value."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    match value:
        case bool():
            sheet.write_boolean(row, column, value)
        case float() if math.isfinite(value):
            sheet.write_number(row, column, value)
        case int() | Decimal() if math.isfinite(value) and -NUMBER_LIMIT < value < NUMBER_LIMIT:
            sheet.write_number(row, column, float(value))
        case date() if value.timetuple()[:3] >= FIRST_DAY:
            sheet.write_datetime(row, column, value, formats[type(value)])
        case time(tzinfo=None):
            sheet.write_datetime(row, column, value, formats[time])
        case _:
            return False
    return True


def _write_text(sheet: Any, row: int, column: int, text: str, name: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise CiviclakeError(
            f"Row {row} has {len(text):,} characters in {name}, and a cell holds "
            f"{MAX_CHARACTERS:,}. {_OTHER_FILES}"
        )
    if text.startswith("<r>"):  # XlsxWriter would take the whole for its own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
