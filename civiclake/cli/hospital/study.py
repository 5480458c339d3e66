"""`civiclake hospital rank`, `insurers`, `cash`, `scorecard`, `reprice` and `report`."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
    print_json,
    print_text,
)

SAVINGS_SHOWN = 10

_CLAIMS_HELP = "A CSV or XLSX file of claim lines, each with a CPT, HCPCS or MS-DRG code."
BasketOption = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        help="A table of codes, with a weight, spend or count. By default, the common services.",
    ),
]


@scoped()
def rank(
    by: Annotated[
        Literal["line", "head-to-head"] | None,
        typer.Option(
            case_sensitive=False,
            help="Show each service line, or only two hospitals' head-to-head.",
        ),
    ] = None,
    basket: BasketOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Rank the hospitals by what insurers paid them, and by their contract prices."""
    from civiclake.questions import ranking_rows
    from hospital_lakehouse.market.pages import ranking as shown
    from hospital_lakehouse.market.pages.head_to_head import head_to_head_tables
    from hospital_lakehouse.market.pages.wording import filters_note

    with questions().open_study(basket, **scope) as study:
        view, rows = ranking_rows(study, by)
        opening, closing, tables = filters_note(study.scope), study.notes(), []
        if by == "line":
            tables = list(shown.line_tables(study, rows))
        elif by:
            tables = head_to_head_tables(rows)
        elif form is RowFormat.TABLE and not (output or as_json):
            pair = study.head_to_head()
            opening = [*shown.findings(study, rows, pair), *opening]
            tables = [*head_to_head_tables(pair), *shown.ranking_tables(study, rows)]
            closing = [*shown.terms(study, rows), *shown.omissions(rows)]
    if not printed_as_data(rows, view, form, output, as_json):
        print_wrapped(opening)
        print_tables(*tables)
        print_text()
        print_wrapped(closing)


@scoped(without=["payers"])
def insurers(
    payers: Annotated[
        list[str] | None,
        typer.Argument(help="Two insurers or more. By default, those at the most hospitals."),
    ] = None,
    by: Annotated[
        Literal["hospital"] | None,
        typer.Option(
            case_sensitive=False, help="Show each insurer's percent of Medicare at each hospital."
        ),
    ] = None,
    basket: BasketOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Set insurers side by side, on the services that both price at the same hospital."""
    from hospital_lakehouse.market.pages import study as shown
    from hospital_lakehouse.market.pages.wording import filters_note

    if len(payers or ()) == 1 and not by:
        raise typer.BadParameter("Name two insurers or more, or none.")
    with questions().open_study(basket, payers=payers, **scope) as study:
        rows = study.insurer_levels() if by else study.insurers()
        notes = [*filters_note(study.scope), *study.notes()]
    if printed_as_data(rows, "" if by else "payer_comparison", form, output, as_json):
        return
    print_wrapped(notes)
    table = (shown.insurer_levels_table if by else shown.insurers_table)(rows, study.plan_class)
    print_tables(table)
    if not by and len(table.rows) == 1:
        print_tables(shown.pairs_table(rows))


@scoped(without=["plan_class"])
def cash(
    basket: BasketOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Show where a hospital's cash price is below its price for employer plans."""
    from hospital_lakehouse.market.pages import study as shown
    from hospital_lakehouse.market.pages.wording import filters_note

    with questions().open_study(basket, **scope) as study:
        services = study.cash()
        notes = [*filters_note(study.scope), *study.market.notes(study.plan_class)]
    if printed_as_data(services, "cash_comparison", form, output, as_json):
        return
    print_wrapped(notes)
    print_tables(shown.cash_table(services), shown.cheaper_in_cash_table(services, SAVINGS_SHOWN))


@scoped(without=["plan_class", "payers", "plans", "setting"])
def scorecard(
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Show how far each hospital's file can be trusted, the best first."""
    from hospital_lakehouse.market.answers.study import file_scores
    from hospital_lakehouse.market.pages.study import scorecard_table
    from hospital_lakehouse.market.pages.wording import filters_note

    with questions().open_market(**scope) as market:
        scores = file_scores(market)
        notes = [*filters_note(market.scope), *market.notes()]
    if not printed_as_data(scores, "file_score", form, output, as_json):
        print_wrapped(notes)
        print_tables(scorecard_table(scores))


@scoped(without=["setting"])
def reprice(
    claims: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=_CLAIMS_HELP)],
    by: Annotated[
        Literal["payer"] | None,
        typer.Option(case_sensitive=False, help="Reprice for each insurer at each hospital."),
    ] = None,
    basis: Annotated[
        Literal["paid", "contract"] | None,
        typer.Option(case_sensitive=False, help="Use only paid amounts, or only contract prices."),
    ] = None,
    unpriced: Annotated[
        bool,
        typer.Option("--unpriced", help="In a file or CSV, list the codes that were not compared."),
    ] = False,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Show what your claims would have cost at each hospital. Nothing from the file is stored."""
    from civiclake.questions import refuse_overwriting
    from hospital_lakehouse.market.pages import repricing as shown
    from hospital_lakehouse.market.pages.wording import ALLOWED_AMOUNT, filters_note, plans

    refuse_overwriting([output], [claims])
    asking = questions()
    with asking.open_market(**scope) as market:
        repricing = asking.repricing(market, claims, by, basis)
        notes = [*filters_note(market.scope), *market.notes("commercial")]
    if as_json and not output:
        print_json(repricing)
    elif not printed_as_data(repricing.unpriced if unpriced else repricing.rows, "", form, output):
        prices = (
            f"The prices are the allowed amounts of {plans(scope['plan_class'] or 'commercial')}."
        )
        print_wrapped([shown.finding(repricing), f"{prices} {ALLOWED_AMOUNT}", *notes])
        print_tables(*shown.repricing_tables(repricing))


@scoped()
def report(
    html: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the page here.")] = None,
    xlsx: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the workbook here.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's title.")] = None,
    claims: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help=f"Also reprice these. {_CLAIMS_HELP}"),
    ] = None,
    basket: BasketOption = None,
    as_json: JsonOption = False,
    **scope: Any,
) -> None:
    """Write a page or a workbook to send: the ranking, prices, insurers and the method."""
    questions().report(html, xlsx, title=title, claims=claims, basket=basket, **scope)
    paths = {"html": html and html.absolute(), "xlsx": xlsx and xlsx.absolute()}
    if as_json:
        print_json({"path": paths["html"] or paths["xlsx"], **paths})
        return
    for name, path in zip(("report", "workbook"), paths.values(), strict=True):
        if path:
            print_text(f"The {name} is in {path}")


COMMANDS = (rank, insurers, cash, scorecard, reprice, report)
