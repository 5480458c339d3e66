"""What the commands that answer a question share: the options that narrow it, and its tables."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from civiclake.cli.output import RowFormat, not_nan, print_note, print_rows, print_text, progress
from civiclake.home import Home
from hospital_lakehouse.market.plans.overrides import PlanClass

if TYPE_CHECKING:
    from civiclake.questions import Questions
    from hospital_lakehouse.market.pages.text_tables import TextTable

LINE_WIDTH = 100

Names = list[str] | None
Command = Callable[..., None]
_CLASS_HELP = (
    "This class of plans. commercial is employer plans, and medicare is Medicare Advantage."
)
_SCOPE_OPTIONS = {
    "plan_class": Annotated[
        PlanClass | None, typer.Option("--class", case_sensitive=False, help=_CLASS_HELP)
    ],
    "payers": Annotated[
        Names, typer.Option("--payer", help="Only this insurer, under any of its names.")
    ],
    "plans": Annotated[
        Names, typer.Option("--plan", help="Only plans with these words in their name.")
    ],
    "setting": Annotated[
        Literal["inpatient", "outpatient"] | None,
        typer.Option(case_sensitive=False, help="Only this setting."),
    ],
    "near": Annotated[
        str | None, typer.Option(metavar="ZIP", help="Only hospitals near this ZIP code.")
    ],
    "miles": Annotated[
        float | None, typer.Option(min=0, callback=not_nan, help="How near. By default, 25.")
    ],
    "states": Annotated[Names, typer.Option("--state", help="Only these states: OH,PA.")],
    "publishers": Annotated[
        Names, typer.Option("--publisher", "--publishers", help="Only these publishers: a,b.")
    ],
}


def scoped(*, without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command the options that narrow a question. It takes them as `**scope`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
            for name, option in _SCOPE_OPTIONS.items()
            if name not in without
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return decorate


def questions() -> "Questions":
    from civiclake.questions import Questions

    return Questions(
        Home.from_environment(),
        lambda text: print_note(f"warning: {text}"),
        lambda: progress("Storing the prices of new files"),
    )


def printed_as_data(
    rows: Sequence[dict[str, Any]],
    view: str,
    form: RowFormat,
    output: Path | None,
    as_json: bool = False,
) -> bool:
    """Give a program the rows, unrounded. False if the reader is a person.

    Where there are no rows, the view of that name gives the columns.
    """
    from hospital_lakehouse.market.tables.declarations import tables

    if wants_data := bool(output or as_json or form is not RowFormat.TABLE):
        declared = tables()[view].header.get("columns", ()) if view in tables() else ()
        columns = list(rows[0] if rows else declared or ["publisher_id"])
        print_rows(
            columns,
            (list(row.values()) for row in rows),
            RowFormat.JSON if as_json else form,
            output,
        )
    return wants_data


def print_tables(*tables: "TextTable") -> None:
    """Each one's title, caption, rows and notes, if it has any, after an empty line."""
    for table in tables:
        if table.title and (table.rows or table.notes or table.caption):
            print_text(f"\n{table.title}")
            print_wrapped([table.caption])
        if table.rows:
            print_text()
            header, *rows = _aligned(table)
            print_rows(header, rows)
        notes = list(table.notes)
        if table.first_rows and len(table.rows) > table.first_rows:
            notes.append(f"These are the first of {len(table.rows):,}. --json lists them all.")
        if notes:
            print_text()
            print_wrapped(notes)


def _aligned(table: "TextTable") -> list[list[str]]:
    """Figures line up on their last digit, and their marks follow."""
    from hospital_lakehouse.market.pages.text_tables import Cell

    rule = [[Cell()] * len(table.columns)] if table.footer else []
    rows = [list(map(Cell, table.columns)), *table.rows[: table.first_rows], *rule, *table.footer]
    lines = [list(map(str, row)) for row in rows]
    for place in table.figure_columns:
        marks = [
            len(line[place]) - len(row[place].text) for row, line in zip(rows, lines, strict=True)
        ]
        widest_mark = max(marks)
        for line, mark in zip(lines[1:], marks[1:], strict=True):
            line[place] += " " * (widest_mark - mark)
        width = max(len(line[place]) for line in lines)
        for line in lines:
            line[place] = line[place].rjust(width)
    return lines


def print_wrapped(paragraphs: Iterable[str | None]) -> None:
    for paragraph in filter(None, paragraphs):
        print_text(
            textwrap.fill(paragraph, LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        )
