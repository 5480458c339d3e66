"""The charts, as SVG images. They run no script, fetch nothing, and hold no text of a file's."""

import base64
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pygal
from pygal.style import Style

from hospital_lakehouse.market.funnel import Step

WIDTH = 760
ROW_HEIGHT = 26
LABEL_LENGTH = 64
BLUE, ORANGE, GREY, GREEN, RED = "#2563a8", "#d9822b", "#9aa5b1", "#3a9a6b", "#b5483f"

_RANGE_LINES = """
.serie-0 .line { stroke-width: 5 !important; stroke-linecap: round }
.serie-2 .line { stroke-width: 2 !important; stroke-dasharray: 5 4 }
"""

Record = Mapping[str, Any]


def price_ranges(price_type: str, prices: Sequence[Record]) -> str:
    """Each hospital's low, median and high, the cheapest on top, and the market's median."""
    ranked = sorted(prices, key=lambda price: -price["median"])
    chart = pygal.XY(
        **_look(len(ranked), [GREY, BLUE, ORANGE]),
        title=f"{price_type.capitalize()}, in dollars",
        range=(0.4, len(ranked) + 0.6),
        xrange=(0, float(max(price["high"] for price in prices)) * 1.03),
        x_value_formatter=lambda dollars: f"{dollars:,.10g}",
        show_x_guides=True,
        show_y_guides=False,
        css=[..., f"inline:{_RANGE_LINES}"],
    )
    rows = list(enumerate(ranked, 1))
    chart.y_labels = [{"value": y, "label": price["publisher_id"]} for y, price in rows]
    spans = [
        point
        for y, price in rows
        for point in (_point(price["low"], y), _point(price["high"], y), (0, None))
    ]
    chart.add("Low to high", spans, show_dots=False, allow_interruptions=True)
    medians = [_point(price["median"], y) for y, price in rows]
    chart.add("Hospital's median", medians, stroke=False, dots_size=5)
    if market := prices[0]["market_median"]:
        ends = [_point(market, 0.4), _point(market, len(ranked) + 0.6)]
        chart.add("Market's median", ends, show_dots=False)
    return _image(chart)


def rate_profile(rows: Iterable[Record]) -> str:
    """Rows of `mart_file_rate_profile`: a bar for each methodology, split by kind of rate."""
    colours = {"dollar": BLUE, "percentage": GREEN, "algorithm": ORANGE, "placeholder": GREY}
    counts: dict[str, Counter[str]] = {}
    for row in rows:
        kind = (
            "placeholder" if row["exclusion_reason"] == "placeholder_amount" else row["rate_kind"]
        )
        counts.setdefault(row["methodology"], Counter())[kind] += row["observation_count"]
    methodologies = sorted(counts, key=lambda name: counts[name].total())
    chart = _bars("Stated rates by methodology", methodologies, colours.values())
    for kind in colours:
        chart.add(kind, [counts[methodology][kind] for methodology in methodologies])
    return _image(chart)


def funnel_bars(steps: Sequence[Step]) -> str:
    """The rates that remain after each rule, and those that it took or added, if any."""
    first, *rules = steps = [steps[0], *(step for step in steps[1:] if step.change)]
    labels = [f"{first.remaining:,} {first.says}", *(f"{s.change:+,} {s.says}" for s in rules)]
    changes = [0, *(step.change for step in rules)]
    chart = _bars(
        f"{steps[-1].remaining:,} rates are behind the market's figures",
        labels[::-1],
        [BLUE, GREEN, RED],
    )
    added = [max(change, 0) for change in changes]
    kept = [step.remaining - more for step, more in zip(steps, added, strict=True)]
    chart.add("kept", kept[::-1])
    chart.add("added", added[::-1])
    chart.add("left out", [max(-change, 0) for change in changes][::-1])
    return _image(chart)


def _bars(
    title: str, labels: Sequence[str], colours: Collection[str]
) -> pygal.HorizontalStackedBar:
    chart = pygal.HorizontalStackedBar(
        **_look(len(labels), colours),
        title=title,
        value_formatter=lambda count: f"{count:,.10g}",
        order_min=0,
        no_data_text="No rates",
    )
    chart.x_labels = labels
    return chart


def _look(rows: int, colours: Collection[str]) -> dict[str, object]:
    font = "DejaVu Sans, Helvetica, Arial, sans-serif"
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size"), 11)
    style = Style(
        background="white",
        plot_background="white",
        foreground="#333d47",
        guide_stroke_color="#d5dae0",
        major_guide_stroke_color="#d5dae0",
        colors=tuple(colours),
        opacity="1",
        font_family=font,
        title_font_size=13,
        **sizes,
    )
    return {
        "style": style,
        "width": WIDTH,
        "height": 122 + ROW_HEIGHT * rows,
        "explicit_size": True,
        "margin": 14,
        "margin_bottom": 26,
        "max_scale": 6,
        "min_scale": 2,
        "truncate_label": LABEL_LENGTH,
        "truncate_legend": -1,
        "legend_at_bottom": True,
        "legend_at_bottom_columns": len(colours),
        "js": [],
    }


def _point(dollars: Decimal, y: float) -> tuple[float, float]:
    return float(dollars), y


def _image(chart: pygal.Graph) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.render()).decode()}"
