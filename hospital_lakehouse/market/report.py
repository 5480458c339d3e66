"""A comparison arranged for reading. The terminal and the page show the same tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal

from hospital_lakehouse.market.compare import Answer, Comparison
from hospital_lakehouse.market.funnel import Step
from hospital_lakehouse.market.workspace import Record

GROSS, CASH = LIST_PRICES = ("gross charge", "cash price")
PERCENTILES = ("market_p10", "market_p25", "market_median", "market_p75", "market_p90")
NAMES_SHOWN = 8
TEXT_SHOWN = 32
NO_MARKET = "No market figure: fewer than three hospitals have the same type of price."

_CONTEXT = ("billing_class", "modifiers", "drug_unit")
_LEFT_OUT = {
    "not_in_dollars": "not in dollars",
    "placeholders": "placeholder",
    "ambiguous": "ambiguous",
}


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Span:
    low: Decimal | None
    high: Decimal | None

    def __format__(self, spec: str) -> str:
        return f"{self.low:{spec}} to {self.high:{spec}}"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True)
class Segment:
    """Prices that are for the same thing, and so may be set side by side."""

    setting: str
    context: str
    prices: list[Record]

    @property
    def title(self) -> str:
        return f"{self.setting.capitalize()}, {self.context}"

    @property
    def hospitals(self) -> Grid:
        columns = ("hospital", "gross", "cash", "methodology", "low", "median", "high", "contracts")
        by_publisher = defaultdict(list)
        for price in self.prices:
            by_publisher[price["publisher_id"]].append(price)
        rows = [row for prices in by_publisher.values() for row in _hospital_rows(prices)]
        return Grid((*columns, "left out"), rows)

    @property
    def market(self) -> Grid:
        figures = {
            price["price_type"]: [
                price["market_hospitals"],
                *(cents(price[p]) for p in PERCENTILES),
            ]
            for price in self.prices
            if price["market_median"] is not None
        }
        rows = [[name, *figures[name]] for name in sorted(figures, key=_list_prices_first)]
        return Grid(("market", "hospitals", "10th", "25th", "median", "75th", "90th"), rows)


def segments(comparison: Comparison) -> list[Segment]:
    """Those with the most hospitals first. Two settings with the same prices are shown once."""
    grouped = defaultdict(list)
    for price in comparison.prices:
        context = tuple(price[name] for name in _CONTEXT)
        grouped[context, price["setting"]].append({**price, "setting": None})
    found: dict[tuple[object, ...], Segment] = {}
    for (context, setting), prices in grouped.items():
        twin = found.get((context, "inpatient"))
        if twin and twin.prices == prices:
            found[context, "inpatient"] = replace(twin, setting="inpatient and outpatient")
        else:
            found[context, setting] = Segment(setting, _context_text(prices[0]), prices)
    return sorted(found.values(), key=lambda s: -len({p["publisher_id"] for p in s.prices}))


def heading(comparison: Comparison) -> str:
    """The code, and what most hospitals call it."""
    named = {(price["description"] or "", price["publisher_id"]) for price in comparison.prices}
    votes = Counter(description for description, _ in sorted(named))
    return "  ".join([comparison.code_key, *(text for text, _ in votes.most_common(1))])


def filters(answer: Answer) -> Iterator[str]:
    """A line for each way in which the question was narrowed."""
    question = answer.question
    if question.payers:
        yield f"Payer {', '.join(question.payers)}: {'; '.join(answer.payer_names) or 'no rates'}."
        if others := answer.other_payer_names:
            # Names that hold the word may only lack an alias, so they come first.
            words = [name.casefold() for name in question.payers]
            others = sorted(others, key=lambda name: not any(w in name.casefold() for w in words))
            more = f"; and {len(others) - NAMES_SHOWN} more" if len(others) > NAMES_SHOWN else ""
            yield f"Left out as other payers: {'; '.join(others[:NAMES_SHOWN])}{more}."
    only = [*filter(None, [question.setting]), *question.states, *question.publishers]
    if only:
        yield f"Only: {', '.join(only)}."


def files_grid(answer: Answer) -> Grid:
    named = ("publisher_id", "hospital_name", "state", "effective_date")
    prices = (price for comparison in answer.comparisons for price in comparison.prices)
    rows = {price["publisher_id"]: [price[name] for name in named] for price in prices}
    return Grid(("hospital", "name", "state", "file's date"), [rows[key] for key in sorted(rows)])


def ambiguous_grid(contracts: Sequence[Record]) -> Grid:
    columns = ("hospital", "payer", "plan", "methodology", "context", "low", "high", "rates")
    named = ("publisher_id", "payer_name", "plan_name", "methodology")
    rows = [
        [
            *(row[name] for name in named),
            f"{row['setting']}, {_context_text(row)}",
            *(cents(row["low"]), cents(row["high"]), row["rates"]),
        ]
        for row in contracts
    ]
    return Grid(columns, rows)


def funnel_grid(steps: Sequence[Step]) -> Grid:
    first, *rules = steps
    rows = [(step.says, step.change, step.remaining) for step in rules]
    return Grid(("funnel", "change", "rates"), [(first.says, None, first.remaining), *rows])


def changes_grid(changes: Sequence[Record]) -> Grid:
    columns = ("change", "old", "new", "%", "codes", "description", "payer", "plan", "methodology")
    rows = [
        [
            *(row["change"], _stated(row, "old"), _stated(row, "new"), row["percent_change"]),
            *(row["codes"], _shortened(row["description"]), row["payer_name"], row["plan_name"]),
            *(row["methodology"], ", ".join(filter(None, map(row.get, ("setting", *_CONTEXT))))),
        ]
        for row in changes
    ]
    return Grid((*columns, "context"), rows)


def cents(amount: Decimal | None) -> Decimal | None:
    """A dose may cost less than a dollar, and then keeps two more places."""
    return amount and amount.quantize(Decimal("0.01" if amount >= 1 else "0.0001"), ROUND_HALF_UP)


def _hospital_rows(prices: Sequence[Record]) -> Iterator[list[object]]:
    by_type = {price["price_type"]: price for price in prices}
    name = prices[0]["publisher_id"]
    if voter := prices[0]["same_file_as"]:
        name += f" (same file as {voter})"
    listed = [name, *(_list_price(by_type.pop(kind, None)) for kind in LIST_PRICES)]
    for methodology, price in by_type.items():
        left_out = ", ".join(f"{price[k]:,} {says}" for k, says in _LEFT_OUT.items() if price[k])
        figures = (cents(price[figure]) for figure in ("low", "median", "high"))
        yield [*listed, methodology, *figures, price["counted"], left_out]
        listed = [None] * len(listed)
    if not by_type:
        yield [*listed, *[None] * 6]


def _list_price(price: Record | None) -> object:
    """Several items may have the code, each at its own price."""
    if not price or price["low"] == price["high"]:
        return price and cents(price["low"])
    return Span(cents(price["low"]), cents(price["high"]))


def _stated(change: Record, side: str) -> object:
    amount = change[f"{side}_amount"]
    if amount is None:
        return _shortened(change[f"{side}_algorithm"])
    return f"{amount.normalize():f}%" if change["rate_kind"] == "percentage" else cents(amount)


def _shortened(text: str | None) -> str | None:
    return text if not text or len(text) <= TEXT_SHOWN else f"{text[: TEXT_SHOWN - 1]}…"


def _context_text(row: Record) -> str:
    billing_class = row["billing_class"]
    parts = [
        f"billing class {billing_class}" if billing_class else "no billing class",
        row["modifiers"] and f"modifier {row['modifiers']}",
        row["drug_unit"] and f"per {row['drug_unit']}",
    ]
    return ", ".join(filter(None, parts))


def _list_prices_first(price_type: str) -> tuple[bool, bool, str]:
    return price_type != GROSS, price_type != CASH, price_type
