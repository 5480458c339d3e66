"""Tables of text, and how figures are written in them. The terminal and the pages share them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal

import msgspec

from catalog_layout.errors import counted
from hospital_lakehouse.market.tables.funnel import Step
from hospital_lakehouse.market.tables.workspace import ResultRow

NAMES_SHOWN = 6
NO_VOTE = {
    "no_amount": "no amount in dollars",
    "ambiguous": "each contract's amounts are over 3 times apart",
    "far_below_market": "under 1/20 of the market's median",
    "far_above_market": "over 20 times the market's median",
    "far_below_medicare": "under 1/20 of Medicare's rate",
    "far_above_medicare": "over 100 times Medicare's rate",
    "unusable_file": "too many of its file's prices are implausible",
    "same_hospital": "the same hospital or file votes under another id",
    "units_differ": "the hospitals' units evidently differ",
    "too_few_services": "too few of its services have a market",
}
DOUBTFUL = "well below what Medicare pays, and may be for only a part of the service"


class Figure(str):
    """A number as it is to be shown. Its column is set to the right."""

    __slots__ = ()


class TextTable(msgspec.Struct, frozen=True):
    columns: Sequence[str]
    rows: Sequence[Sequence[str | None]]
    footer: Sequence[Sequence[str | None]] = ()
    """Rows that sum up the others."""
    notes: Sequence[str] = ()
    """What a reader must know before quoting it. They are shown even if there are no rows."""

    @property
    def figure_columns(self) -> set[int]:
        rows = (*self.rows, *self.footer)
        return {place for row in rows for place, cell in enumerate(row) if isinstance(cell, Figure)}


def dollars(amount: Decimal | None, mark: str = "") -> Figure | None:
    """Cents matter below $100, and a dose may cost less than a dollar."""
    if amount is None:
        return None
    step = Decimal("1" if amount >= 100 else "0.01" if amount >= Decimal("0.1") else "0.0001")
    return Figure(f"{mark}{amount.quantize(step, ROUND_HALF_UP):,}")


def number(value: float | None, unit: str = "", sign: str = "") -> Figure | None:
    return None if value is None else Figure(f"{value:{sign},.0f}{unit}")


def share(value: float | None) -> Figure | None:
    return None if value is None else Figure(f"{value:.1%}" if 0 < value < 0.1 else f"{value:.0%}")


def doubted(figure: Figure | None, is_in_doubt: bool) -> Figure | None:
    return Figure(f"?{figure}") if figure and is_in_doubt else figure


def price_notes(prices: Iterable[ResultRow]) -> list[str]:
    """Explains the mark, if one of these prices has it."""
    return [f"? The price is {DOUBTFUL}."] if any(p["is_doubtful"] for p in prices) else []


def listed(names: Sequence[str], most: int = NAMES_SHOWN) -> str:
    more = f"; and {len(names) - most:,} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more


def shortened(text: str | None, length: int) -> str | None:
    return text if not text or len(text) <= length else f"{text[: length - 1]}…"


def hospital_names(rows: Iterable[ResultRow]) -> dict[str, str]:
    """By publisher. Its id is added where the hospital's name does not tell it from another."""
    names = {row["publisher_id"]: row["hospital_name"] for row in rows}
    uses = Counter(names.values())
    return {
        key: f"{name} ({key})" if name and uses[name] > 1 else name or key
        for key, name in names.items()
    }


def funnel_table(steps: Sequence[Step]) -> TextTable:
    first, *rules = steps
    rows = [
        (step.says, number(step.change, sign="+"), number(step.remaining))
        for step in rules
        if step.change
    ]
    return TextTable(
        ("funnel", "change", "rates"), [(first.says, None, number(first.remaining)), *rows]
    )


def funnel_sentence(steps: Sequence[Step]) -> str:
    first, *rules = steps
    twice = sum(step.change for step in rules if step.change > 0)
    left_out = "; ".join(f"{-step.change:,} {step.says}" for step in rules if step.change < 0)
    return "".join(
        [
            f"The files state {counted(first.remaining, 'rate')} for payers",
            f", and {twice:,} count twice, being for both settings" if twice else "",
            f". The market rests on {steps[-1].remaining:,} of them.",
            f" Left out: {left_out}." if left_out else "",
        ]
    )
