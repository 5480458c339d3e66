"""Pages that need nothing else: no script, and nothing fetched. A hospital's text stays text."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import jinja2

from hospital_lakehouse.market.answers.compare import Answer
from hospital_lakehouse.market.answers.study import Study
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
    values = {"studied": study, "ticks": TICKS, "place": place}
    return _render("report.html", report=Report.of(of), **values)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"compared": comparison, "text_tables": text_tables}
    return environment.get_template(template).render(values)


@dataclass(frozen=True)
class Strip:
    """One hospital in the chart. Places are percentages of its width."""

    name: str
    row: ResultRow
    """Of `price_index`."""
    services: list[float]


@dataclass(frozen=True)
class Report:
    """What the report shows, beyond the tables that it shares with the terminal."""

    study: Study
    made_on: date
    ranking: list[ResultRow]
    prices: list[ResultRow]
    insurers: list[ResultRow]
    cash: list[ResultRow]
    scores: list[ResultRow]

    @classmethod
    def of(cls, study: Study) -> "Report":
        rows = study.ranking(), study.prices(), study.insurers(), study.cash(), study.scores()
        return cls(study, date.today(), *rows)

    @property
    def strips(self) -> list[Strip]:
        places = defaultdict(list)
        for price in self.prices:
            places[price["publisher_id"]].append(place(price["median"] / price["market_median"]))
        names = hospital_names(self.ranking)
        return [
            Strip(names[row["publisher_id"]], row, places[row["publisher_id"]])
            for row in self.ranking
            if row["price_index"] is not None
        ]

    @property
    def file_dates(self) -> Sequence[date]:
        dates = [score["effective_date"] for score in self.scores]
        return sorted({min(dates), max(dates)})


def place(ratio: float) -> float:
    """Where a price stands on the axis. One beyond it stands at its end."""
    doublings = max(-DOUBLINGS, min(DOUBLINGS, math.log2(ratio)))
    return round(50 + 50 * doublings / DOUBLINGS, 1)
