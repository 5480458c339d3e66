"""An answer as one HTML page that needs nothing else. A hospital's text is always text."""

from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import jinja2

from hospital_lakehouse.market import charts, report
from hospital_lakehouse.market.compare import Answer


def render_page(answer: Answer) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = _cell
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.render(answer=answer, report=report, charts=charts, price_charts=_price_charts)


def _price_charts(segment: report.Segment, is_first: bool) -> dict[str, str]:
    """A chart for each methodology or, with none, each list price. They never share an axis."""
    by_type = defaultdict(list)
    for price in segment.prices:
        if price["median"] is not None:
            by_type[price["price_type"]].append(price)
    negotiated = [name for name in by_type if name not in report.LIST_PRICES]
    shown = sorted(negotiated or by_type, key=lambda name: -len(by_type[name]))
    # One hospital alone is no picture, unless the first segment has nothing else.
    drawn = [name for name in shown if len(by_type[name]) > 1] or shown[:1] * is_first
    return {name: charts.price_ranges(name, by_type[name]) for name in drawn}


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int | Decimal | report.Span) else str(value)
