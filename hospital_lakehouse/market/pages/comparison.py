"""A comparison arranged for reading: its main segment first, and the rest on request."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec

from catalog_layout.errors import counted
from hospital_lakehouse.market.answers.compare import Answer, Breakdown, Comparison
from hospital_lakehouse.market.answers.scope import Scope
from hospital_lakehouse.market.pages.text_tables import (
    DOUBTFUL,
    NO_VOTE,
    Figure,
    TextTable,
    dollars,
    doubted,
    hospital_names,
    listed,
    number,
    price_notes,
    shortened,
)
from hospital_lakehouse.market.services.common import usual_setting
from hospital_lakehouse.market.tables.workspace import ResultRow

_PERCENTILES = {"10th": "p10", "25th": "p25", "median": "median", "75th": "p75", "90th": "p90"}
_LEFT_OUT = {
    "not_in_dollars": "not in dollars",
    "placeholders": "placeholder",
    "ambiguous": "ambiguous",
}


class PriceKind(NamedTuple):
    """Prices of one kind may be set side by side."""

    price_type: str
    plan_class: str | None = None

    @classmethod
    def of(cls, row: ResultRow) -> "PriceKind":
        return cls(row["price_type"], row["plan_class"])

    def __str__(self) -> str:
        if self.plan_class is None:
            return self.price_type.split()[0]
        name = "unknown class" if self.plan_class == "unknown" else self.plan_class
        return name if self.price_type == "negotiated" else f"{name} {self.price_type}"


class Context(NamedTuple):
    setting: str
    billing_class: str
    modifiers: str | None = None
    drug_unit: str | None = None

    @classmethod
    def of(cls, row: ResultRow) -> "Context":
        return cls(*(row[name] for name in cls._fields))

    def __str__(self) -> str:
        modifiers = self.modifiers and f"modifier {self.modifiers}"
        unit = self.drug_unit and f"per {self.drug_unit}"
        return ", ".join(filter(None, [self.setting, self.billing_class, modifiers, unit]))


_BESIDE = [
    *(PriceKind("negotiated", name) for name in ("commercial", "medicare", "medicaid")),
    *(PriceKind("cash price"), PriceKind("gross charge")),
]


class Segment(msgspec.Struct, frozen=True, dict=True):
    """The prices of one service. `lead` is the kind by which its hospitals are ranked."""

    context: Context
    prices: list[ResultRow]
    wanted_class: str
    is_drug: bool

    @cached_property
    def names(self) -> dict[str, str]:
        return hospital_names(self.prices)

    @cached_property
    def by_kind(self) -> dict[PriceKind, dict[str, ResultRow]]:
        found: dict[PriceKind, dict[str, ResultRow]] = defaultdict(dict)
        for price in self.prices:
            found[PriceKind.of(price)][price["publisher_id"]] = price
        return dict(found)

    @cached_property
    def lead(self) -> PriceKind:
        return max(self.by_kind, key=self.merit)

    def merit(self, kind: PriceKind) -> tuple[bool, bool, bool, bool, int]:
        """A negotiated price of the wanted class is best, and a list price the last resort."""
        priced = [price for price in self.by_kind[kind].values() if price["median"] is not None]
        is_rate, is_negotiated = kind.plan_class is not None, kind.price_type == "negotiated"
        votes = sum(price["no_vote_reason"] is None for price in priced)
        return bool(priced), is_rate, kind.plan_class == self.wanted_class, is_negotiated, votes

    def market(self, kind: PriceKind) -> ResultRow:
        """Every row of a kind has the same market."""
        return next(iter(self.by_kind[kind].values()))

    @cached_property
    def ranked(self) -> list[str]:
        """The publishers, cheapest first. Those without a vote follow, so none passes for cheap."""

        def place(publisher: str) -> tuple[object, ...]:
            price = self.by_kind[self.lead].get(publisher)
            if not price or price["median"] is None:
                return 2, self.names[publisher]
            return price["no_vote_reason"] is not None, price["median"], publisher

        return sorted(self.names, key=place)

    def extremes(self, most: int) -> list[str]:
        """All of the ranked publishers if they are few, and else the cheapest and the dearest."""
        if len(self.ranked) <= most:
            return self.ranked
        leads = self.by_kind[self.lead]
        voting = [key for key in self.ranked if key in leads and not leads[key]["no_vote_reason"]]
        if len(voting) <= most:
            return self.ranked[:most]
        return [*voting[: most // 2], *voting[-most // 2 :]]

    @property
    def kinds_shown(self) -> list[PriceKind]:
        beside = (kind for kind in _BESIDE if kind in self.by_kind and self.merit(kind)[0])
        return list(dict.fromkeys([self.lead, *beside]))

    def summary(self, publishers: Sequence[str]) -> TextTable:
        """A row for each of these hospitals, and then the market."""
        lead, *beside = kinds = self.kinds_shown
        leads = self.by_kind[lead]
        extras = {"contracts": ("counted", "")} if lead.plan_class else {}
        if self.medicare:
            extras["% of Medicare"] = ("percent_of_medicare", "%")

        def row(publisher: str) -> list[str | None]:
            first, *others = (_marked(self.by_kind[kind].get(publisher)) for kind in kinds)
            more = (first and number(leads[publisher][f], unit) for f, unit in extras.values())
            return [self.names[publisher], first, *more, *others]

        def market_row(label: str, figures: Sequence[str | None]) -> list[str | None]:
            return [label, figures[0], *[None] * len(extras), *figures[1:]]

        footer = [
            market_row(label, [dollars(self.market(kind)[column]) for kind in kinds])
            for label, column in (
                ("Market median", "market_median"),
                ("25th percentile", "market_p25"),
                ("75th percentile", "market_p75"),
            )
        ]
        markets = map(self.market, kinds)
        votes = [number(m["market_hospitals"]) if m["market_median"] else None for m in markets]
        footer.append(market_row("Hospitals that vote", votes))
        columns = ["hospital", str(lead), *extras, *map(str, beside)]
        return TextTable(columns, list(map(row, publishers)), footer if any(votes) else ())

    def _votes(self, kind: PriceKind) -> dict[str, Decimal]:
        prices = self.by_kind.get(kind, {}).items()
        return {key: price["median"] for key, price in prices if not price["no_vote_reason"]}

    @property
    def medicare(self) -> ResultRow | None:
        return next((p for p in self.by_kind[self.lead].values() if p["medicare_rate"]), None)

    def notes(self, publishers: Sequence[str]) -> Iterator[str]:
        """What a reader of the summary must know before quoting it."""
        leads = self.by_kind[self.lead]
        if len(publishers) < len(self.ranked):
            yield f"These are the cheapest and the dearest of {len(self.ranked):,} hospitals."
        if self.market(self.lead)["market_median"] is None and not any(
            price["no_vote_reason"] == "units_differ" for price in leads.values()
        ):
            yield f"No market figure for {self.lead} prices, as fewer than three hospitals vote."
        by_reason: dict[str, dict[str, None]] = defaultdict(dict)
        for publisher in publishers:
            for kind in self.kinds_shown:
                price = self.by_kind[kind].get(publisher)
                if price and price["no_vote_reason"] and (price["median"] or kind == self.lead):
                    by_reason[price["no_vote_reason"]][self.names[publisher]] = None
        for reason, names in by_reason.items():
            opening = "No price" if reason in ("no_amount", "ambiguous") else "* No vote"
            who = "" if reason == "units_differ" else f": {listed(list(names))}"
            yield f"{opening}, as {_clause(reason)}{who}."
        yield from self._doubts(publishers)
        if rate := self.medicare:
            yield (
                f"Medicare's national, unadjusted rate for {rate['medicare_year']} is "
                f"{dollars(rate['medicare_rate'])}."
            )

    def _doubts(self, publishers: Sequence[str]) -> Iterator[str]:
        leads = self.by_kind[self.lead]
        unpriced = [key for key in publishers if not leads.get(key, {}).get("median")]
        for price_type in ("allowed", "per diem"):
            others = self._votes(PriceKind(price_type, self.lead.plan_class))
            if named := [f"{self.names[k]} {dollars(others[k])}" for k in unpriced if k in others]:
                yield f"Not comparable, as they are {price_type} amounts: {listed(named)}."
        doubtful = {price["publisher_id"] for price in self.prices if price["is_doubtful"]}
        if low := [self.names[key] for key in publishers if key in doubtful]:
            yield f"? The price is {DOUBTFUL}: {listed(low)}."

    @property
    def details(self) -> TextTable:
        columns = ("hospital", "price", "low", "median", "high", "contracts", "left out", "no vote")
        rows = [
            [
                *(self.names[publisher], str(kind)),
                *(dollars(price[figure]) for figure in ("low", "median", "high")),
                number(price["counted"]),
                ", ".join(f"{price[k]:,} {says}" for k, says in _LEFT_OUT.items() if price[k]),
                NO_VOTE.get(price["no_vote_reason"]),
            ]
            for publisher in self.ranked
            for kind, prices in self.by_kind.items()
            if (price := prices.get(publisher))
        ]
        return TextTable(columns, rows)

    @property
    def markets(self) -> TextTable:
        rows = [
            [
                *(str(kind), number(market["market_hospitals"])),
                *(dollars(market[f"market_{name}"]) for name in _PERCENTILES.values()),
            ]
            for kind in self.by_kind
            if (market := self.market(kind))["market_median"] is not None
        ]
        return TextTable(("market", "hospitals", *_PERCENTILES), rows)


def segments(comparison: Comparison, scope: Scope) -> list[Segment]:
    """The main one first: the service in its plain form, or else the one with the most votes."""
    grouped = defaultdict(list)
    for price in comparison.prices:
        grouped[Context.of(price)].append(price)
    plain = Context(scope.setting or usual_setting(comparison.code_key), "facility")

    def merit(segment: Segment) -> tuple[object, ...]:
        *quality, votes = segment.merit(segment.lead)
        is_plain = segment.context == plain
        same_setting = segment.context.setting == plain.setting
        return *quality, is_plain and votes >= 3, votes, is_plain, same_setting, len(segment.names)

    wanted = scope.plan_class or "commercial"
    found = [
        Segment(context, prices, wanted, comparison.is_drug) for context, prices in grouped.items()
    ]
    return sorted(found, key=merit, reverse=True)


def heading(comparison: Comparison) -> str:
    """The code, with our name for it or else what most hospitals call it."""
    named = {(price["description"] or "", price["publisher_id"]) for price in comparison.prices}
    commonest = Counter(description for description, _ in sorted(named)).most_common(1)
    return f"{comparison.code_key}  {comparison.name or ''.join(text for text, _ in commonest)}"


def caption(segment: Segment) -> str:
    what = "the median of the hospital's contracts" if segment.lead.plan_class else "as listed"
    context = str(segment.context)
    if segment.is_drug and not segment.context.drug_unit:
        context += ", with no unit stated, so most likely per billing unit of the code"
    return f"{context[0].upper()}{context[1:]}. US dollars, {what}."


def others_line(found: Sequence[Segment]) -> str | None:
    """Counts what the main segment's summary leaves out."""
    main, *others = found
    kinds = len(main.by_kind) - len(main.kinds_shown)
    parts = []
    if others:
        contexts = listed([str(segment.context) for segment in others], 2)
        parts.append(f"{counted(len(others), 'other segment')} ({contexts})")
    if kinds:
        parts.append(f"{counted(kinds, 'other kind')} of price")
    return f"Also {' and '.join(parts)}." if parts else None


def by_query(answer: Answer) -> list[list[Comparison]]:
    return [list(group) for _, group in groupby(answer.comparisons, attrgetter("query"))]


def several_codes(comparisons: Sequence[Comparison]) -> str | None:
    """For the comparisons of one query."""
    if len(comparisons) == 1:
        return None
    keys = listed([comparison.code_key for comparison in comparisons])
    return f"{comparisons[0].query} names several codes, which are never mixed: {keys}."


def filters(scope: Scope, payer_names: Sequence[str] = ()) -> Iterator[str]:
    """A line for each way in which the question was narrowed."""
    if scope.payers:
        published = f": {listed(payer_names)}" if payer_names else ""
        yield f"Payer {', '.join(scope.payers)}{published}."
    if only := [*filter(None, [scope.setting]), *scope.states, *scope.publishers]:
        yield f"Only: {listed(only)}."


def breakdown_table(comparison: Comparison, by: Breakdown, segment: Segment) -> TextTable:
    """The segment's rates of the leading class, by hospital in the summary's order."""
    places = {publisher: place for place, publisher in enumerate(segment.ranked)}
    rows = [
        row
        for row in comparison.breakdown
        if Context.of(row) == segment.context and row["plan_class"] == segment.lead.plan_class
    ]

    def named(row: ResultRow) -> list[str]:
        return [segment.names[row["publisher_id"]], str(PriceKind.of(row))]

    if by == "contract":
        rows.sort(key=lambda row: (places[row["publisher_id"]], row["contract_price"] or 0))
        columns = ["payer", "plan", "contract's price", "amount", "methodology", "row", "notes"]
        cells = [
            [
                *(*named(row), row["payer_name"], row["plan_name"]),
                dollars(row["contract_price"]) or (row["amount"] and "none"),
                *(dollars(row["amount"]), row["methodology"], Figure(row["source_position"])),
                shortened(row["notes"], 200),
            ]
            for row in rows
        ]
        return TextTable(("hospital", "price", *columns), cells)
    rows.sort(key=lambda row: (places[row["publisher_id"]], row["price_type"], row["median"]))
    columns = [by, "low", "median", "high", "contracts", "no vote"]
    cells = [
        [
            *(*named(row), row[by], dollars(row["low"])),
            doubted(dollars(row["median"]), row["is_doubtful"]),
            *(dollars(row["high"]), number(row["counted"]), NO_VOTE.get(row["no_vote_reason"])),
        ]
        for row in rows
    ]
    return TextTable(("hospital", "price", *columns), cells, notes=price_notes(rows))


def ambiguous_table(contracts: Sequence[ResultRow]) -> TextTable:
    names = hospital_names(contracts)
    rows = [
        [
            *(names[row["publisher_id"]], row["payer_name"], row["plan_name"]),
            *(str(Context.of(row)), dollars(row["low"]), dollars(row["high"])),
            number(row["rates"]),
        ]
        for row in contracts
    ]
    return TextTable(("hospital", "payer", "plan", "segment", "low", "high", "rates"), rows)


def files_table(prices: Sequence[ResultRow]) -> TextTable:
    names, files = hospital_names(prices), {price["publisher_id"]: price for price in prices}
    rows = [[names[key], key, f["state"], str(f["effective_date"])] for key, f in files.items()]
    return TextTable(("hospital", "publisher", "state", "file's date"), sorted(rows, key=str))


def _clause(reason: str) -> str:
    if reason == "no_amount":
        return "there is no amount in dollars"
    return f"it is {NO_VOTE[reason]}" if reason.startswith("far_") else NO_VOTE[reason]


def _marked(price: ResultRow | None) -> str | None:
    if price is None:
        return None
    mark = "*" if price["no_vote_reason"] else "?" if price["is_doubtful"] else ""
    return dollars(price["median"], mark)
