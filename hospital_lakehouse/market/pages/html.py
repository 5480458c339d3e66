"""Pages that need nothing else: no script, and nothing fetched. A hospital's text stays text."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import jinja2
import msgspec

from hospital_lakehouse.market.answers.compare import Answer
from hospital_lakehouse.market.answers.study import Study, file_scores
from hospital_lakehouse.market.pages import comparison, study, text_tables
from hospital_lakehouse.market.pages.text_tables import hospital_names
from hospital_lakehouse.market.tables.workspace import ResultRow

TEMPLATES = Path(__file__).with_name("templates")
# The chart's axis is in doublings of the market's price, this many to either side.
DOUBLINGS = 3
TICKS = {"¼": 0.25, "½": 0.5, "market": 1, "2×": 2, "4×": 4}


def comparison_page(answer: Answer) -> str:
    return _render("comparison.html", answer=answer)


def report_page(of: Study) -> str:
    ranking, prices, scores = of.ranking(), of.prices(), file_scores(of.market)
    dates = [score["effective_date"] for score in scores]
    return _render(
        "report.html",
        study=of,
        ranking=ranking,
        prices=prices,
        scores=scores,
        strips=_strips(ranking, prices),
        file_dates=sorted({min(dates), max(dates)}),
        made_on=date.today(),
    )


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"compared": comparison, "studied": study, "text_tables": text_tables}
    environment.globals |= {"ticks": TICKS, "place": place}
    return environment.get_template(template).render(values)


class Strip(msgspec.Struct, frozen=True):
    """One hospital in the chart. Places are percentages of its width."""

    name: str
    row: ResultRow
    """Of `price_index`."""
    services: list[float]


def _strips(ranking: Sequence[ResultRow], prices: Sequence[ResultRow]) -> list[Strip]:
    places = defaultdict(list)
    for price in prices:
        places[price["publisher_id"]].append(place(price["median"] / price["market_median"]))
    names = hospital_names(ranking)
    return [
        Strip(names[row["publisher_id"]], row, places[row["publisher_id"]])
        for row in ranking
        if row["price_index"] is not None
    ]


def place(ratio: float) -> float:
    """Where a price stands on the axis. One beyond it stands at its end."""
    doublings = max(-DOUBLINGS, min(DOUBLINGS, math.log2(ratio)))
    return round(50 + 50 * doublings / DOUBLINGS, 1)
