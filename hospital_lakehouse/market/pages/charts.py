"""The charts of Dagster's UI, as SVG images. They run no script, and fetch nothing."""

import base64
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pygal
from pygal.style import Style

from hospital_lakehouse.market.answers.funnel import Step

WIDTH = 760
ROW_HEIGHT = 26
LABEL_LENGTH = 64
BLUE, ORANGE, GRAY, GREEN, RED = "#2563a8", "#d9822b", "#9aa5b1", "#3a9a6b", "#b5483f"


def rate_profile(rows: Iterable[Mapping[str, Any]]) -> str:
    """Rows of `mart_file_rate_profile`: a bar for each methodology, split by kind of rate."""
    colors = {"dollar": BLUE, "percentage": GREEN, "algorithm": ORANGE, "placeholder": GRAY}
    counts: dict[str, Counter[str]] = {}
    for row in rows:
        kind = (
            "placeholder" if row["exclusion_reason"] == "placeholder_amount" else row["rate_kind"]
        )
        methodology = row["methodology"] or "not stated"
        counts.setdefault(methodology, Counter())[kind] += row["observation_count"]
    methodologies = sorted(counts, key=lambda name: counts[name].total())
    chart = _bars("Stated rates by methodology", methodologies, colors.values())
    for kind in colors:
        chart.add(kind, [counts[methodology][kind] for methodology in methodologies])
    return _image(chart)


def funnel_bars(steps: Sequence[Step]) -> str:
    """The rates that remain after each rule, and those that it took or added, if any."""
    first, rules = steps[0], [step for step in steps[1:] if step.change]
    labels = [f"{first.remaining:,} {first.says}", *(f"{s.change:+,} {s.says}" for s in rules)]
    changes = [0, *(step.change for step in rules)]
    chart = _bars(
        f"{steps[-1].remaining:,} rates are behind the market's figures",
        labels[::-1],
        [BLUE, GREEN, RED],
    )
    added = [max(change, 0) for change in changes]
    kept = [step.remaining - more for step, more in zip([first, *rules], added, strict=True)]
    chart.add("kept", kept[::-1])
    chart.add("added", added[::-1])
    chart.add("left out", [max(-change, 0) for change in changes][::-1])
    return _image(chart)


def _bars(title: str, labels: Sequence[str], colors: Collection[str]) -> pygal.Graph:
    font = "DejaVu Sans, Helvetica, Arial, sans-serif"
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size"), 11)
    style = Style(
        background="white",
        plot_background="white",
        foreground="#333d47",
        guide_stroke_color="#d5dae0",
        major_guide_stroke_color="#d5dae0",
        colors=tuple(colors),
        opacity="1",
        font_family=font,
        title_font_size=13,
        **sizes,
    )
    return pygal.HorizontalStackedBar(
        title=title,
        x_labels=labels,
        value_formatter=lambda count: f"{count:,.10g}",
        order_min=0,
        no_data_text="No rates",
        style=style,
        width=WIDTH,
        height=122 + ROW_HEIGHT * len(labels),
        explicit_size=True,
        margin=14,
        margin_bottom=26,
        max_scale=6,
        min_scale=2,
        truncate_label=LABEL_LENGTH,
        truncate_legend=-1,
        legend_at_bottom=True,
        legend_at_bottom_columns=len(colors),
        js=[],
    )


def _image(chart: pygal.Graph) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.render()).decode()}"
