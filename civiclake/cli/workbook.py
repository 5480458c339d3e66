"""Rows as an Excel workbook, in which no value is altered and no text is a formula."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rustpy_xlsxwriter import Format, write_worksheet

from civiclake.cli.row_formats import OutputRow, as_text, distinct
from civiclake.errors import CiviclakeError

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# Excel keeps 15 digits, and its calendar is wrong before this day. Other values go as text.
NUMBER_LIMIT = 10**15
FIRST_DAY = datetime(1900, 3, 1)
DAY_ZERO = datetime(1899, 12, 30)
# Rows are converted a column at a time, so that a column of plain text costs almost nothing.
CHUNK_ROWS = 2_000
_TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
_OTHER_FILES = "Write .parquet or .csv, or ask for less."


def write_workbook(columns: Sequence[str], rows: Iterable[OutputRow], path: Path) -> None:
    if len(columns) > MAX_COLUMNS:
        raise CiviclakeError(f"A sheet holds {MAX_COLUMNS:,} columns. {_OTHER_FILES}")
    names, remaining = distinct(columns), iter(rows)
    # The writer takes its header from the first row, so an empty result needs a blank one.
    first = list(islice(remaining, CHUNK_ROWS)) or [[None] * len(names)]
    # It also needs the formats in advance.
    formats = {
        name: Format().set_num_format(_TIME_FORMATS[kind])
        for name, values in zip(names, zip(*first, strict=True), strict=True)
        for kind in _TIME_FORMATS.keys() & map(type, values)
    }
    chunks = chain([first], iter(lambda: list(islice(remaining, CHUNK_ROWS)), []))
    with path.open("wb") as file:
        write_worksheet(
            _records(names, chunks, set(formats)),
            file,
            freeze_row=1,
            datetime_format=_TIME_FORMATS[datetime],
            column_formats=formats,
            column_widths=[min(max(len(name) + 2, 19), 50) for name in names],
        )


def _records(
    names: list[str], chunks: Iterable[list[OutputRow]], formatted: set[str]
) -> Iterator[dict[str, Any]]:
    written = 0
    for chunk in chunks:
        written += len(chunk)
        if written > MAX_ROWS:
            raise CiviclakeError(f"A sheet holds {MAX_ROWS:,} rows. {_OTHER_FILES}")
        columns = zip(names, zip(*chunk, strict=True), strict=True)
        cells = [_cells(name, values, name in formatted) for name, values in columns]
        for row in zip(*cells, strict=True):
            yield dict(zip(names, row, strict=True))


def _cells(name: str, values: Sequence[Any], has_time_format: bool) -> Sequence[Any]:
    texts: Iterable[str] = filter(None, values)
    if not set(map(type, values)) <= {str, type(None)}:
        values = [None if value is None else _cell(value, has_time_format) for value in values]
        texts = (value for value in values if type(value) is str)
    if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
        raise CiviclakeError(
            f"A row has {longest:,} characters in {name}, and a cell holds {MAX_CHARACTERS:,}. "
            + _OTHER_FILES
        )
    return values


def _cell(value: Any, has_time_format: bool) -> Any:
    """A value that Excel has no type for becomes text."""
    match value:
        case bool():
            return value
        case int() | Decimal() if -NUMBER_LIMIT < (number := float(value)) < NUMBER_LIMIT:
            return number
        case float() if math.isfinite(value):
            return value
        case date() if (moment := _in_utc(value)) >= FIRST_DAY:
            if has_time_format:
                return (moment - DAY_ZERO) / timedelta(days=1)
            # The writer formats a datetime by itself, but drops fractions of a second.
            return as_text(moment) if moment.microsecond else moment
        case time(tzinfo=None) if has_time_format:
            return (datetime.combine(DAY_ZERO, value) - DAY_ZERO) / timedelta(days=1)
    return as_text(value)


def _in_utc(value: date) -> datetime:
    if not isinstance(value, datetime):
        return datetime.combine(value, time())
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
