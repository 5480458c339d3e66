"""All that commands print: results on standard output, notes and progress on standard error."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from civiclake.cli.row_formats import (
    OutputRow,
    RowFormat,
    as_text,
    encode_json,
    printable,
    write_rows,
)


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
    RowFormat,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="How to print the rows. Unlike csv, plain-csv puts no ' before text that a "
        "spreadsheet would run, and it applies to a .csv --output too.",
    ),
]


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
    print(msgspec.json.format(encode_json(value)).decode())


def print_fields(fields: Mapping[str, object]) -> None:
    """Print one `name  value` line for each field."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        print(printable(f"{name:<{width}}  {as_text(value)}").rstrip())


def print_rows(
    columns: Sequence[str],
    rows: Iterable[OutputRow],
    form: RowFormat = RowFormat.TABLE,
    output: Path | None = None,
) -> None:
    """Print rows as they come, or write them to `output`. JSON is a list of objects."""
    if output:
        from civiclake.cli.export import save_rows

        save_rows(columns, rows, form, output)
    else:
        write_rows(columns, rows, form, sys.stdout)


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
        bars.TextColumn("spent,"),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        speed_estimate_period=3600,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=None)

        def report(done: int, total: int | None = None, description: str | None = None) -> None:
            label = description and printable(description)
            display.update(task, completed=done, total=total, description=label)

        yield report


def _printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs()) for line in text.split("\n"))
