"""`civiclake hospital compare`, `changes`, `market` and `payers`."""

import textwrap
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from civiclake.cli.output import (
    FormatOption,
    JsonOption,
    OutputOption,
    RowFormat,
    print_fields,
    print_json,
    print_records,
    print_rows,
    print_text,
    progress,
)
from civiclake.home import Home
from hospital_lakehouse.market.plans.overrides import PlanClass

if TYPE_CHECKING:
    from hospital_lakehouse.market.answers.compare import Answer, Comparison
    from hospital_lakehouse.market.answers.scope import Scope
    from hospital_lakehouse.market.pages.text_tables import TextTable

STORING = "Storing the prices of new files"
LINE_WIDTH = 100
HOSPITALS_SHOWN = 20
AMBIGUOUS_SHOWN = 10
CHANGES_SHOWN = 20
MATCHES_SHOWN = 3
_FILE_HELP = "a file's date, month or digest. By default"

PayerOption = Annotated[
    list[str] | None, typer.Option("--payer", help="Only this payer, under any of its names.")
]
ClassOption = Annotated[
    PlanClass | None, typer.Option("--class", case_sensitive=False, help="This class of plans.")
]
SettingOption = Annotated[
    Literal["inpatient", "outpatient"] | None,
    typer.Option(case_sensitive=False, help="Only this setting."),
]
StateOption = Annotated[list[str] | None, typer.Option(help="Only these states: OH,PA.")]
PublisherOption = Annotated[
    list[str] | None,
    typer.Option("--publisher", "--publishers", help="Only these publishers: a,b."),
]


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    RAISED = "raised"
    LOWERED = "lowered"
    REWORDED = "reworded"


def compare(
    code: Annotated[
        list[str],
        typer.Argument(metavar="CODE...", help="70551, MS-DRG:470, or words for a service."),
    ],
    plan_class: ClassOption = None,
    by: Annotated[
        Literal["payer", "methodology", "contract"] | None,
        typer.Option(case_sensitive=False, help="Break each hospital's price down."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every segment, kind of price and hospital.")
    ] = False,
    payer: PayerOption = None,
    setting: SettingOption = None,
    state: StateOption = None,
    publisher: PublisherOption = None,
    html: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a page, with a chart, here.")
    ] = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what each hospital charges for a service, and the market."""
    from hospital_lakehouse.market.answers import compare as market
    from hospital_lakehouse.market.answers.search import separate_queries

    scope = scope_of(payer, plan_class, setting, state, publisher)
    question = market.Question(
        separate_queries(code), scope, by, everything or as_json or bool(html)
    )
    home = Home.from_environment()
    with home.lake() as lake, progress(STORING) as report:
        answer = market.compare(lake, home.plan_rules(), question, report)
    if html:
        from hospital_lakehouse.market.pages.html import comparison_page

        html.write_text(comparison_page(answer), "utf-8")
    if as_json and not output:
        print_json(answer)
    elif form is RowFormat.TABLE and not output:
        _print_answer(answer, everything)
    else:
        rows = (
            [row for each in answer.comparisons for row in each.breakdown] if by else answer.prices
        )
        print_view("price_comparison", rows, form, output)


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
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the prices that were added, removed, raised and lowered between two files."""
    from civiclake.cli.export import print_result
    from hospital_lakehouse.market.answers.changes import label, open_changes
    from hospital_lakehouse.market.pages import changes as shown

    home = Home.from_environment()
    with home.lake() as lake, open_changes(lake, home.plan_rules(), publisher, old, new) as found:
        wanted = only or list(Change)
        if output or not (as_json or form is RowFormat.TABLE):
            print_result(found.largest(wanted, limit), form, output)
            return
        files = {"from": found.old, "to": found.new}
        kinds, renamed = found.summary(), found.renamed()
        counts = {each: sum(k["rates"] for k in kinds if k["change"] == each) for each in Change}
        if as_json:
            totals = {"counts": counts, "by_kind": kinds, "renamed": renamed}
            head = msgspec.json.encode({"publisher_id": publisher, **files, **totals})
            # The object is left open, so that millions of changes can stream into it.
            print(msgspec.json.format(head).decode().removesuffix("\n}"), end=',\n  "changes": ')
            print_result(found.largest(wanted, limit), RowFormat.JSON)
            print("}")
            return
        limit = CHANGES_SHOWN if limit is None else limit
        largest = found.largest(wanted, limit)
        listed = [dict(zip(largest.columns, row, strict=True)) for row in largest.fetchall()]
    print_fields({side.capitalize(): label(run) for side, run in files.items()})
    print_text(", ".join(f"{count:,} {kind}" for kind, count in counts.items()))
    print_table(shown.summary_table(kinds))
    if renamed:
        print_text(f"\nPlans matched under a new name: {len(renamed):,}")
        print_table(shown.renamed_table(renamed[:limit]))
    print_table(shown.changes_table(listed))
    if len(listed) < sum(counts[kind] for kind in wanted):
        print_text("\nThese are the largest. --format csv lists them all.")


def market(as_json: JsonOption = False) -> None:
    """Bring the market's catalogued marts up to date, and show its funnel."""
    from hospital_lakehouse.market.pages.text_tables import funnel_table
    from hospital_lakehouse.market.store.marts import refresh
    from hospital_lakehouse.market.tables.declarations import MAIN_MART, tables

    home = Home.from_environment()
    with home.lake() as lake, progress("Building the market") as report:
        built, is_rebuilt = refresh(lake, home.plan_rules(), report)
    facts = {
        "table": str(tables()[MAIN_MART].mart),
        "status": "rebuilt" if is_rebuilt else "unchanged",
        "publishers": built.publishers,
        "rows": built.rows[MAIN_MART],
    }
    if as_json:
        marts = {str(tables()[name].mart): rows for name, rows in built.rows.items()}
        print_json({**facts, "marts": marts, "funnel": built.funnel})
    else:
        print_fields({name.capitalize(): value for name, value in facts.items()})
        print_table(funnel_table(built.funnel))


def payers(
    matched: Annotated[
        bool, typer.Option("--matched", help="List the plans that are recognised instead.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="List this many plans.")] = 30,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the plans whose class or payer is unknown, those with the most rates first."""
    from hospital_lakehouse.market.answers.study import commonest_plans

    home = Home.from_environment()
    with home.lake() as lake, progress(STORING) as report:
        plans, shares = commonest_plans(lake, home.plan_rules(), matched, limit, report)
    if shares and not (as_json or output):
        classes = ", ".join(f"{share:.1%} {name}" for name, share in shares.items())
        print_text(f"Rates by plan class: {classes}.\n")
    shown = ["payer_name", "plan_name", "payer", "plan_class", "hospitals", "rates"]
    print_records(plans, shown, as_json, "There are none.", output)
    if plans and not (matched or as_json or output):
        print_text(f"\nName them under [plan_classes] and [payers] in {home.settings_file}.")


def scope_of(
    payers: Sequence[str] | None,
    plan_class: str | None,
    setting: str | None,
    states: Sequence[str] | None,
    publishers: Sequence[str] | None,
) -> "Scope":
    from hospital_lakehouse.market.answers.scope import Scope

    return Scope(payers or (), plan_class, setting, _separated(states), _separated(publishers))


def print_view(
    view: str, rows: Sequence[dict[str, Any]], form: RowFormat, output: Path | None
) -> None:
    """Rows as they are, unrounded. Where there are none, the view gives the columns."""
    from hospital_lakehouse.market.tables.declarations import tables

    columns = list(rows[0] if rows else tables()[view].header["columns"])
    print_rows(columns, (list(row.values()) for row in rows), form, output)


def print_table(table: "TextTable") -> None:
    """The rows and the notes, if there are any, each after an empty line."""
    if table.rows:
        print_text()
        header, *rows = _aligned(table)
        print_rows(header, rows)
    if table.notes:
        print_text()
        print_wrapped(table.notes)


def _aligned(table: "TextTable") -> list[list[str]]:
    rule = [[None] * len(table.columns)] if table.footer else []
    lines = [
        [cell or "" for cell in row] for row in (table.columns, *table.rows, *rule, *table.footer)
    ]
    for place in table.figure_columns:
        width = max(len(line[place]) for line in lines)
        for line in lines:
            line[place] = line[place].rjust(width)
    return lines


def print_wrapped(paragraphs: Iterable[str | None]) -> None:
    for paragraph in filter(None, paragraphs):
        print_text(
            textwrap.fill(paragraph, LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        )


def _print_answer(answer: "Answer", everything: bool) -> None:
    from hospital_lakehouse.market.pages import comparison as shown
    from hospital_lakehouse.market.pages.text_tables import listed

    print_wrapped(shown.filters(answer.question.scope, answer.payer_names))
    for comparisons in shown.by_query(answer):
        if several := shown.several_codes(comparisons):
            hint = "" if everything else " The commonest follows. Name another, or add --all."
            print_wrapped([several + hint])
        for comparison in comparisons if everything else comparisons[:1]:
            print_text(shown.heading(comparison))
            _print_comparison(answer, comparison, everything)
        matches = (each for each in answer.other_matches if each["query"] == comparisons[0].query)
        if others := [f"{match['code_key']} {match['description']}" for match in matches]:
            most = len(others) if everything else MATCHES_SHOWN
            print_wrapped([f"The words also fit {listed(others, most)}."])
        if comparisons[-1] is not answer.comparisons[-1]:
            print_text()


def _print_comparison(answer: "Answer", comparison: "Comparison", everything: bool) -> None:
    from hospital_lakehouse.market.pages import comparison as shown
    from hospital_lakehouse.market.pages.text_tables import funnel_sentence, funnel_table

    by = answer.question.by
    segments = shown.segments(comparison, answer.question.scope)
    if not segments:
        print_text("No price is left by these filters.")
    for segment in segments if everything else segments[:1]:
        publishers = segment.ranked if everything else segment.extremes(HOSPITALS_SHOWN)
        if segment is not segments[0]:
            print_text()
        print_wrapped([shown.caption(segment)])
        print_table(segment.summary(publishers))
        if by:
            print_table(shown.breakdown_table(comparison, by, segment))
        elif everything:
            print_table(segment.details)
            print_table(segment.markets)
        print_text()
        print_wrapped(segment.notes(publishers))
    if not everything:
        others = shown.others_line(segments) if segments else None
        print_wrapped(
            [others and f"{others} --all shows them.", funnel_sentence(comparison.funnel)]
        )
        return
    if ambiguous := comparison.ambiguous:
        rest = " (--json lists them all)" if len(ambiguous) > AMBIGUOUS_SHOWN else ""
        print_text(f"\nAmbiguous contracts: {len(ambiguous):,}{rest}")
        print_table(shown.ambiguous_table(ambiguous[:AMBIGUOUS_SHOWN]))
    print_table(funnel_table(comparison.funnel))
    print_text()


def _separated(values: Sequence[str] | None) -> list[str]:
    return [part for value in values or () for part in value.replace(",", " ").split()]
