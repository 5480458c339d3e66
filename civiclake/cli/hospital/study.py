"""`civiclake hospital rank`, `insurers`, `cash`, `scorecard` and `report`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from civiclake.cli.hospital.answers import (
    STORING,
    ClassOption,
    PayerOption,
    PublisherOption,
    SettingOption,
    StateOption,
    print_table,
    print_view,
    print_wrapped,
    scope_of,
)
from civiclake.cli.output import (
    FormatOption,
    JsonOption,
    OutputOption,
    RowFormat,
    print_json,
    print_text,
    progress,
)
from civiclake.home import Home

if TYPE_CHECKING:
    from hospital_lakehouse.market.answers.scope import Scope, ScopedMarket

SAVINGS_SHOWN = 10

BasketOption = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        help="A table with the columns code and weight. By default, the common services.",
    ),
]


def rank(
    plan_class: ClassOption = None,
    basket: BasketOption = None,
    payer: PayerOption = None,
    setting: SettingOption = None,
    state: StateOption = None,
    publisher: PublisherOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the hospitals by their prices for a basket of services, against the market's."""
    from hospital_lakehouse.market.answers.study import study_of
    from hospital_lakehouse.market.pages import study as shown

    with _market(scope_of(payer, plan_class, setting, state, publisher)) as market:
        study = study_of(market, basket)
        ranking, years = study.ranking(), study.medicare_years()
    if _printed_as_data("price_index", ranking, form, output, as_json):
        return
    _print_caption(study.scope, shown.ranking_caption(study.plan_class, study.basket))
    print_table(shown.ranking_table(ranking, years))


def insurers(
    payers: Annotated[
        list[str] | None,
        typer.Argument(help="Two insurers or more. By default, those at the most hospitals."),
    ] = None,
    plan_class: ClassOption = None,
    basket: BasketOption = None,
    setting: SettingOption = None,
    state: StateOption = None,
    publisher: PublisherOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set insurers side by side, on the services that both price at the same hospital."""
    from hospital_lakehouse.market.answers.study import study_of
    from hospital_lakehouse.market.pages import study as shown

    if len(payers or ()) == 1:
        raise typer.BadParameter("Name two insurers or more, or none.")
    with _market(scope_of(payers, plan_class, setting, state, publisher)) as market:
        study = study_of(market, basket)
        pairs = study.insurers()
    if _printed_as_data("payer_comparison", pairs, form, output, as_json):
        return
    caption = shown.insurers_caption(study.plan_class) if pairs else shown.NO_INSURERS
    _print_caption(replace(study.scope, payers=()), caption)  # The table names them.
    table = shown.insurers_table(pairs)
    print_table(table)
    if len(table.rows) == 2:
        print_table(shown.pair_table(pairs))


def cash(
    basket: BasketOption = None,
    payer: PayerOption = None,
    setting: SettingOption = None,
    state: StateOption = None,
    publisher: PublisherOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show where a hospital's cash price is below its commercial price."""
    from hospital_lakehouse.market.answers.study import study_of
    from hospital_lakehouse.market.pages import study as shown

    with _market(scope_of(payer, None, setting, state, publisher)) as market:
        study = study_of(market, basket)
        services = study.cash()
    if _printed_as_data("cash_comparison", services, form, output, as_json):
        return
    _print_caption(study.scope, shown.CASH_CAPTION if services else shown.NO_CASH)
    print_table(shown.cash_table(services))
    savings = shown.savings_table(services, study.basket, SAVINGS_SHOWN)
    if savings.rows:
        print_text("\nThe largest differences. --format csv lists every service.")
        print_table(savings)


def scorecard(
    state: StateOption = None,
    publisher: PublisherOption = None,
    form: FormatOption = RowFormat.TABLE,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how far each hospital's file can be trusted, the best first."""
    from hospital_lakehouse.market.answers.study import file_scores
    from hospital_lakehouse.market.pages import study as shown

    with _market(scope_of(None, None, None, state, publisher)) as market:
        scores = file_scores(market)
    if _printed_as_data("file_score", scores, form, output, as_json):
        return
    print_text("Each hospital's current file, the most usable first.")
    print_table(shown.scorecard_table(scores))


def report(
    html: Annotated[Path, typer.Option(dir_okay=False, help="Write the page here.")],
    plan_class: ClassOption = None,
    basket: BasketOption = None,
    payer: PayerOption = None,
    setting: SettingOption = None,
    state: StateOption = None,
    publisher: PublisherOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one page to send: the ranking, insurers, cash, the scorecard and the method."""
    from hospital_lakehouse.market.answers.study import study_of
    from hospital_lakehouse.market.pages.html import report_page

    with _market(scope_of(payer, plan_class, setting, state, publisher)) as market:
        page = report_page(study_of(market, basket))
    html.write_text(page, "utf-8")
    if as_json:
        print_json({"path": html.absolute()})
    else:
        print_text(f"The report is in {html.absolute()}")


COMMANDS = (rank, insurers, cash, scorecard, report)


@contextmanager
def _market(scope: "Scope") -> Iterator["ScopedMarket"]:
    from hospital_lakehouse.market.answers.scope import open_market

    home = Home.from_environment()
    with (
        home.lake() as lake,
        progress(STORING) as report,
        open_market(lake, home.plan_rules(), scope, report) as market,
    ):
        yield market


def _printed_as_data(
    view: str, rows: Sequence[dict[str, Any]], form: RowFormat, output: Path | None, as_json: bool
) -> bool:
    """Give a program the view's own rows. False if the reader is a person."""
    if wants_data := bool(output or as_json or form is not RowFormat.TABLE):
        print_view(view, rows, RowFormat.JSON if as_json else form, output)
    return wants_data


def _print_caption(scope: "Scope", caption: str) -> None:
    from hospital_lakehouse.market.pages.comparison import filters

    print_wrapped([caption, *filters(scope)])
