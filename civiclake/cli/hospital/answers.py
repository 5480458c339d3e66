"""`civiclake hospital compare`, `changes`, `market` and `payers`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from civiclake.cli.hospital.questions import (
    print_tables,
    print_wrapped,
    printed_as_data,
    questions,
    scoped,
)
from civiclake.cli.output import (
    FormatOption,
    JsonOption,
    OutputOption,
    RowFormat,
    print_fields,
    print_json,
    print_records,
    print_text,
    progress,
)
from civiclake.home import Home

if TYPE_CHECKING:
    from hospital_lakehouse.market.answers.compare import Answer, Comparison

HOSPITALS_SHOWN = 20
AMBIGUOUS_SHOWN = 10
CHANGES_SHOWN = 20
_FILE_HELP = "a file's date, month or digest. By default"


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    RAISED = "raised"
    LOWERED = "lowered"
    REWORDED = "reworded"


@scoped()
def compare(
    code: Annotated[
        list[str],
        typer.Argument(metavar="CODE...", help="70551, MS-DRG:470, or words for a service."),
    ],
    by: Annotated[
        Literal["payer", "methodology", "contract"] | None,
        typer.Option(case_sensitive=False, help="Break each hospital's price down."),
    ] = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Show every form of the service, kind of price and hospital."),
    ] = False,
    html: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write a page, with a chart, here.")
    ] = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Show each hospital's price for a service, what was really paid, and the market."""
    from civiclake.questions import comparison_rows
    from hospital_lakehouse.market.answers.search import separate_queries

    answer = questions().comparison(
        separate_queries(code), by, html, everything or as_json, **scope
    )
    if as_json and not output:
        print_json(answer)
    elif not printed_as_data(comparison_rows(answer), "price_comparison", form, output):
        _print_answer(answer, everything)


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
    from civiclake.cli.export import print_json_with, print_result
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
            fields = {"publisher_id": publisher, **files, **totals}
            print_json_with(fields, "changes", found.largest(wanted, limit))
            return
        limit = CHANGES_SHOWN if limit is None else limit
        largest = found.largest(wanted, limit)
        listed = [dict(zip(largest.columns, row, strict=True)) for row in largest.fetchall()]
    print_fields({side.capitalize(): label(run) for side, run in files.items()})
    print_text(", ".join(f"{count:,} {kind}" for kind, count in counts.items()))
    print_tables(shown.summary_table(kinds))
    if renamed:
        print_text(f"\nPlans matched under a new name: {len(renamed):,}")
        print_tables(shown.renamed_table(renamed[:limit]))
    print_tables(shown.changes_table(listed))
    if len(listed) < sum(counts[kind] for kind in wanted):
        print_text("\nThese are the largest. --format csv lists them all.")


def market(
    summaries: Annotated[
        bool, typer.Option("--summaries", help="Skip the two large marts with a row for each code.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring the market's marts up to date, and show which rates they exclude."""
    from hospital_lakehouse.market.pages.comparison import funnel_table
    from hospital_lakehouse.market.store.marts import EVERY_CODE, SUMMARIES, refresh
    from hospital_lakehouse.market.store.partitions import drop_damaged
    from hospital_lakehouse.market.tables.declarations import tables

    home, groups = Home.from_environment(), [SUMMARIES] if summaries else [SUMMARIES, EVERY_CODE]
    with home.lake() as lake, progress("Building the market") as report:
        if not summaries:
            drop_damaged(lake)
        outcomes = [refresh(lake, home.market_settings(), group, report) for group in groups]
    built, main = outcomes[-1][0], groups[-1][-1]
    facts = {
        "table": str(tables()[main].table),
        "status": "rebuilt" if any(is_new for _, is_new in outcomes) else "unchanged",
        "publishers": built.publishers,
        "rows": built.rows[main],
    }
    if as_json:
        counts = (count for each, _ in outcomes for count in each.rows.items())
        marts = {str(tables()[name].table): rows for name, rows in counts}
        print_json({**facts, "marts": marts, "funnel": built.funnel})
    else:
        print_fields({name.capitalize(): value for name, value in facts.items()})
        if built.funnel:
            print_tables(funnel_table(built.funnel))


def payers(
    matched: Annotated[
        bool, typer.Option("--matched", help="List the plans that are recognized instead.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="List this many plans.")] = 30,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the plans whose class or payer is unknown, those with the most rates first."""
    from hospital_lakehouse.market.answers.study import commonest_plans

    home = Home.from_environment()
    with home.lake() as lake, progress("Storing the prices of new files") as report:
        plans, shares = commonest_plans(lake, home.market_settings(), matched, limit, report)
    if shares and not (as_json or output):
        classes = ", ".join(f"{share:.1%} {name}" for name, share in shares.items())
        print_text(f"Rates by plan class: {classes}.\n")
    shown = ["payer_name", "plan_name", "payer", "plan_class", "hospitals", "rates"]
    print_records(plans, shown, as_json, "There are none.", output)
    if plans and not (matched or as_json or output):
        print_text(f"\nName them under [plan_classes] and [payers] in {home.settings_file}.")


def _print_answer(answer: "Answer", everything: bool) -> None:
    from hospital_lakehouse.market.pages import comparison as shown
    from hospital_lakehouse.market.pages.text_tables import listed
    from hospital_lakehouse.market.pages.wording import filters_note

    print_wrapped(filters_note(answer.question.scope))
    for comparisons in shown.by_query(answer):
        if several := shown.several_codes(comparisons):
            hint = "" if everything else " The most common follows. Name another, or add --all."
            print_wrapped([several + hint])
        for comparison in comparisons if everything else comparisons[:1]:
            print_text(shown.heading(comparison))
            print_wrapped([comparison.note])
            _print_comparison(answer, comparison, everything)
        matches = (each for each in answer.other_matches if each["query"] == comparisons[0].query)
        if others := [f"{match['code_key']} {match['description']}" for match in matches]:
            print_wrapped([f"The words also fit {listed(others)}."])
        if comparisons[-1] is not answer.comparisons[-1]:
            print_text()
    print_wrapped(answer.notes)


def _print_comparison(answer: "Answer", comparison: "Comparison", everything: bool) -> None:
    from hospital_lakehouse.market.pages import comparison as shown

    by = answer.question.by
    segments = shown.segments(comparison, answer.question.scope)
    if not segments:
        print_text("No price is left by these filters.")
    for segment in segments if everything else segments[:1]:
        if segment is not segments[0]:
            print_text()
        print_wrapped([shown.caption(segment)])
        print_tables(
            segment.summary(segment.ranked if everything else segment.extremes(HOSPITALS_SHOWN))
        )
        if by:
            print_tables(shown.breakdown_table(comparison, by, segment))
        elif everything:
            print_tables(segment.details, segment.markets)
    if everything:
        print_tables(
            shown.ambiguous_table(comparison.ambiguous, AMBIGUOUS_SHOWN),
            shown.funnel_table(comparison.funnel),
        )
        print_text()
    else:
        others = shown.others_line(segments) if segments else None
        print_wrapped(
            [others and f"{others} --all shows them.", shown.funnel_sentence(comparison.funnel)]
        )
