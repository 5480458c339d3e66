"""`civiclake hospital compare`, `changes`, `market` and `payers`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from civiclake.cli.output import (
    Format,
    FormatOption,
    JsonOption,
    print_fields,
    print_json,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.home import Home

if TYPE_CHECKING:
    from hospital_lakehouse.market.compare import Answer
    from hospital_lakehouse.market.report import Grid

AMBIGUOUS_SHOWN = 10
CHANGES_SHOWN = 20
_FILE_HELP = "a file's date, month or digest. By default"


class Setting(StrEnum):
    INPATIENT = "inpatient"
    OUTPATIENT = "outpatient"


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    RAISED = "raised"
    LOWERED = "lowered"
    REWORDED = "reworded"


def compare(
    code: Annotated[
        list[str],
        typer.Argument(metavar="CODE", help="70551, MS-DRG:470, or words from a description."),
    ],
    payer: Annotated[
        list[str] | None, typer.Option(help="Only this payer, under any of its aliases.")
    ] = None,
    setting: Annotated[
        Setting | None, typer.Option(case_sensitive=False, help="Only this setting.")
    ] = None,
    state: Annotated[list[str] | None, typer.Option(help="Only these states: OH,PA.")] = None,
    publisher: Annotated[
        list[str] | None,
        typer.Option("--publisher", "--publishers", help="Only these publishers: a,b."),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a page, with charts, here.")
    ] = None,
    form: FormatOption = Format.TABLE,
    as_json: JsonOption = False,
) -> None:
    """Show what each hospital charges for a code, and the market's percentiles."""
    from hospital_lakehouse.market import compare as market
    from hospital_lakehouse.market.table import MART

    question = market.Question(
        " ".join(code), payer or (), setting, _separated(state), _separated(publisher)
    )
    home = Home.from_environment()
    with home.lake() as lake, progress("Indexing new files") as report:
        answer = market.compare(lake, question, home.settings.payers, report)
    if html:
        from hospital_lakehouse.market.page import render_page

        html.write_text(render_page(answer), "utf-8")
    if as_json:
        print_json(answer)
    elif form is Format.TABLE:
        _print_answer(answer)
    else:
        rows = (price.values() for each in answer.comparisons for price in each.prices)
        print_rows([column.name for column in MART.columns], map(list, rows), form)


def changes(
    publisher: Annotated[str, typer.Argument(help="A publisher with two files or more.")],
    old: Annotated[
        str | None, typer.Option("--from", help=f"From {_FILE_HELP}, the one before --to.")
    ] = None,
    new: Annotated[
        str | None, typer.Option("--to", help=f"To {_FILE_HELP}, the current one.")
    ] = None,
    only: Annotated[list[Change] | None, typer.Option(help="List only these changes.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"List this many. By default all, or {CHANGES_SHOWN} in a table."),
    ] = None,
    form: FormatOption = Format.TABLE,
    as_json: JsonOption = False,
) -> None:
    """Show the rates that were added, removed, raised and lowered between two files."""
    from hospital_lakehouse.market.changes import label, open_changes

    is_table = form is Format.TABLE and not as_json
    if is_table and limit is None:
        limit = CHANGES_SHOWN
    with Home.from_environment().lake() as lake, open_changes(lake, publisher, old, new) as found:
        counts = dict.fromkeys(Change, 0) | found.counts()
        files = {"from": found.old, "to": found.new}
        columns, rows = found.rows(only or list(Change), limit)
        if as_json:
            listed = [dict(zip(columns, row, strict=True)) for row in rows]
            print_json({"publisher_id": publisher, **files, "counts": counts, "changes": listed})
        elif not is_table:
            print_rows(columns, rows, form)
        else:
            from hospital_lakehouse.market.report import changes_grid

            print_fields({side.capitalize(): label(run) for side, run in files.items()})
            print_text(", ".join(f"{count:,} {kind}" for kind, count in counts.items()))
            grid = changes_grid([dict(zip(columns, row, strict=True)) for row in rows])
            _print_grid(grid)
            if len(grid.rows) < sum(counts[kind] for kind in only or Change):
                print_text("\nThese are the largest. --format csv lists them all.")


def market(as_json: JsonOption = False) -> None:
    """Bring the catalogued market mart up to date, and show its funnel."""
    from hospital_lakehouse.market.mart import refresh
    from hospital_lakehouse.market.report import funnel_grid
    from hospital_lakehouse.market.table import MART

    with Home.from_environment().lake() as lake, progress("Building the market") as report:
        built, is_rebuilt = refresh(lake, report)
    facts = {
        "table": str(MART),
        "status": "rebuilt" if is_rebuilt else "unchanged",
        "publishers": built.publishers,
        "rows": built.rows,
    }
    if as_json:
        print_json({**facts, "funnel": built.funnel})
    else:
        print_fields({name.capitalize(): value for name, value in facts.items()})
        _print_grid(funnel_grid(built.funnel))


def payers(
    matched: Annotated[
        bool, typer.Option("--matched", help="List the names that have an alias instead.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="List this many names.")] = 30,
    as_json: JsonOption = False,
) -> None:
    """List the commonest published payer names that no alias matches."""
    from hospital_lakehouse.market.payer_names import commonest_names

    home = Home.from_environment()
    with home.lake() as lake:
        names = commonest_names(lake, home.settings.payers, matched=matched, limit=limit)
    shown = ["payer_name", *["payer"] * matched, "hospitals", "rates"]
    print_records(names, shown, as_json, "There are none.")
    if names and not (matched or as_json):
        print_text(f"\nTo group names, list them under [payers] in {home.settings_file}.")


def _print_answer(answer: "Answer") -> None:
    from hospital_lakehouse.market import report

    if len(answer.comparisons) > 1:
        keys = ", ".join(comparison.code_key for comparison in answer.comparisons)
        print_text(f"This names several codes, which are shown apart: {keys}.\n")
    for line in report.filters(answer):
        print_text(line)
    for comparison in answer.comparisons:
        title = report.heading(comparison)
        print_text(f"{title}\n{'=' * min(len(title), 100)}")
        for segment in report.segments(comparison):
            print_text(f"\n{segment.title}")
            _print_grid(segment.hospitals)
            _print_grid(segment.market, if_empty=report.NO_MARKET)
        if ambiguous := comparison.ambiguous:
            rest = " (--json lists them all)" * (len(ambiguous) > AMBIGUOUS_SHOWN)
            print_text(f"\nContracts left out for having several amounts: {len(ambiguous):,}{rest}")
            _print_grid(report.ambiguous_grid(ambiguous[:AMBIGUOUS_SHOWN]))
        _print_grid(report.funnel_grid(comparison.funnel))
        print_text()
    if others := answer.other_matches:
        print_text("The words also describe these codes:\n")
        print_rows(list(others[0]), [list(match.values()) for match in others])


def _print_grid(grid: "Grid", if_empty: str = "") -> None:
    if grid.rows:
        print_text()
        print_rows(grid.columns, grid.rows)
    elif if_empty:
        print_text(f"\n{if_empty}")


def _separated(values: Sequence[str] | None) -> list[str]:
    return [part for value in values or () for part in value.replace(",", " ").split()]
