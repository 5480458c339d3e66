"""All that commands print: results on standard output, notes and progress on standard error.

A publisher's text stays text: it is never a terminal escape, markup or a spreadsheet formula.
"""

import csv
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

# A table's columns are sized on this many rows, so that a result of any length streams.
SIZING_ROWS = 1000
# A longer cell is printed whole, but does not widen its column.
MAX_COLUMN_WIDTH = 80

OutputRow = Sequence[Any]


class RowFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def _checked_output(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".parquet", ".xlsx", ".csv"):
        raise typer.BadParameter("The file's name must end in .parquet, .xlsx or .csv.")
    if path and not path.expanduser().parent.is_dir():
        raise typer.BadParameter(f"There is no folder {path.parent}.")
    return path and path.expanduser()


OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        dir_okay=False,
        callback=_checked_output,
        help="Write the rows to this .parquet, .xlsx or .csv file, and print none.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
FormatOption = Annotated[
    RowFormat, typer.Option("--format", case_sensitive=False, help="How to print the rows.")
]

_CENT = Decimal("0.01")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Patterns that Python and DuckDB read alike.
_SPACES = "[ \t-\r\x1c-\x1f\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
FORMULA = rf"[\t\r]|{_SPACES}[=+\-@]"
SIGNED_NUMBER = rf"{_SPACES}[+-][0-9.,]*([0-9][eE][+-]?[0-9]+)?%?{_SPACES}"
_FORMULA_TEXT = re.compile(rf"(?!{SIGNED_NUMBER}\Z)(?:{FORMULA})")
_encode_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def not_nan(value: float | None) -> float | None:
    """For an option with `min` and `max`, which let NaN through."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


def print_text(text: str = "") -> None:
    """Print lines of a result."""
    print(_printable_lines(text), flush=True)


def print_note(text: str) -> None:
    """Print a warning or an error, apart from the result."""
    print(_printable_lines(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Print Structs, dicts and lists. A decimal is a number with all its digits."""
    print(msgspec.json.format(_encode_json(value)).decode())


def print_fields(fields: Mapping[str, object]) -> None:
    """Print one `name  value` line for each field."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        print(_printable(f"{name:<{width}}  {as_text(value)}").rstrip())


def print_rows(
    columns: Sequence[str],
    rows: Iterable[OutputRow],
    form: RowFormat = RowFormat.TABLE,
    output: Path | None = None,
) -> None:
    """Print rows as they come, or write them to `output`. JSON is a list of objects."""
    if output:
        from civiclake.cli.export import save_rows

        save_rows(columns, rows, output)
        return
    remaining = iter(rows)
    # A query that fails on its first rows then leaves no half-printed result.
    first = list(islice(remaining, SIZING_ROWS))
    printers = {"table": _print_table, "csv": _print_csv, "json": _print_objects}
    printers[form](columns, chain(first, remaining))


def print_records(
    records: Sequence[Mapping[str, object]],
    shown: Sequence[str],
    as_json: bool,
    if_none: str,
    output: Path | None = None,
) -> None:
    """Give every field to a file or as JSON, or else print the `shown` ones as a table."""
    if output:
        columns = list(records[0] if records else shown)
        print_rows(columns, ([each[name] for name in columns] for each in records), output=output)
    elif as_json:
        print_json(records)
    elif records:
        print_rows(shown, ([record[name] for name in shown] for record in records))
    else:
        print_text(if_none)


@contextmanager
def progress(description: str, *, in_bytes: bool = False) -> Iterator[Callable[..., None]]:
    """Show a bar, on a terminal only. Gives `report(done, total=None, description=None)`."""
    if not sys.stderr.isatty():
        yield lambda done, total=None, description=None: None
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(_printable(description), total=None)

        def report(done: int, total: int | None = None, description: str | None = None) -> None:
            label = description and _printable(description)
            display.update(task, completed=done, total=total, description=label)

        yield report


def _print_table(columns: Sequence[str], rows: Iterator[OutputRow]) -> None:
    first = list(islice(rows, SIZING_ROWS))
    layout = []
    for index, name in enumerate(columns):
        values = [row[index] for row in first]
        width = max(len(_table_cell(value)) for value in [name, *values])
        is_number = any(type(value) in (int, float, Decimal) for value in values)
        layout.append((str.rjust if is_number else str.ljust, min(width, MAX_COLUMN_WIDTH)))
    rule = ["-" * width for _, width in layout]
    is_rounded = False
    for row in chain([columns, rule], first, rows):
        is_rounded = is_rounded or any(map(_has_more_than_cents, row))
        cells = zip(row, layout, strict=True)
        print("  ".join(pad(_table_cell(value), width) for value, (pad, width) in cells).rstrip())
    if is_rounded:
        print_note("The table rounds to two decimals. CSV, JSON and Parquet keep every digit.")


def _has_more_than_cents(value: object) -> bool:
    """A value below 1 is left whole: it is seldom money, and would lose all its meaning."""
    if not isinstance(value, Decimal) or not value.is_finite() or -1 < value < 1:
        return False
    return bool(f"{value:f}".partition(".")[2][2:].strip("0"))


def _table_cell(value: Any) -> str:
    if _has_more_than_cents(value):
        return f"{value.quantize(_CENT, ROUND_HALF_UP, Context(MAX_PREC)):f}"
    if isinstance(value, Decimal) and "." in (digits := f"{value:f}"):
        whole, _, fraction = digits.partition(".")
        return f"{whole}.{fraction[:2]}{fraction[2:].rstrip('0')}"
    return _printable(as_text(value))


def _print_csv(columns: Sequence[str], rows: Iterator[OutputRow]) -> None:
    lines: Iterable[Iterable[Any]] = (map(_csv_cell, row) for row in chain([columns], rows))
    if sys.stdout.isatty():
        lines = ([_printable(as_text(cell)) for cell in line] for line in lines)
    csv.writer(_UnixLines()).writerows(lines)


class _UnixLines:
    """A writer that is told to end rows with LF alone leaves a cell's CR unquoted."""

    def write(self, row: str) -> None:
        sys.stdout.write(row.removesuffix("\r\n") + "\n")


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _FORMULA_TEXT.match(value) else value
    return value if value is None or type(value) in (int, float) else as_text(value)


def _print_objects(columns: Sequence[str], rows: Iterator[OutputRow]) -> None:
    keys = distinct(columns)
    opening = "[\n"
    for row in rows:
        record = dict(zip(keys, map(_json_cell, row), strict=True))
        sys.stdout.write(opening + _encode_json(record).decode())
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def _json_cell(value: Any) -> object:
    match value:
        case None | str() | int():
            return value
        # JSON has no NaN or infinity, and null would pass for a missing value.
        case float() | Decimal() if not math.isfinite(value) and not Decimal(value).is_finite():
            return str(Decimal(value))
        case list() | tuple():
            return [_json_cell(item) for item in value]
        case dict():
            return {as_text(key): _json_cell(item) for key, item in value.items()}
        case bytes() | memoryview():
            return as_text(value)
        case _:
            return value


def distinct(names: Sequence[str]) -> list[str]:
    """An object holds each key once, so a join's second `id` becomes `id_2`."""
    keys: dict[str, None] = {}
    for name in names:
        key, copy = name, 1
        while key in keys or (copy > 1 and key in names):
            copy += 1
            key = f"{name}_{copy}"
        keys[key] = None
    return list(keys)


def as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case Decimal():
            return f"{value:f}"
        case bool() | list() | tuple() | dict():
            return _encode_json(_json_cell(value)).decode()
        case bytes() | memoryview():
            return "\\x" + value.hex()
        case _:
            return str(value)


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _printable_lines(text: str) -> str:
    return "\n".join(_printable(line.expandtabs()) for line in text.split("\n"))
