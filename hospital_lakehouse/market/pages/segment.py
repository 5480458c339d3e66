"""The prices of one form of a service, as a table of hospitals with the notes that it needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import msgspec

from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    dollars,
    hospital,
    listed,
    number,
    percent,
    table_of,
)
from hospital_lakehouse.market.pages.wording import ALLOWED_AMOUNT, PARTIAL, code_name
from hospital_lakehouse.market.plans.overrides import CLASS_LABELS, PlanClass
from hospital_lakehouse.market.tables.workspace import ResultRow

EXCLUDED = {
    "no_amount": "no contract states an amount in dollars",
    "ambiguous": "each contract's amounts are over 3 times apart",
    "partial": "the price is partial",
    "far_below_market": "the price is under 1/20 of the market's median",
    "far_above_market": "the price is over 20 times the market's median",
    "far_below_medicare": "the price is under 1/20 of Medicare's rate",
    "far_above_medicare": "the price is over 100 times Medicare's rate",
    "far_below_paid": "the price is under a third of what the hospital's claims were paid",
    "unusable_file": "too many of the file's prices are implausible",
    "same_hospital": "another file is counted for the same hospital",
    "units_differ": "the price is evidently for another unit",
    "revenue_code": "a revenue code is a department, not one service",
}
_PERCENTILES = {"10th": "p10", "25th": "p25", "Median": "median", "75th": "p75", "90th": "p90"}
_LEFT_OUT = {
    "not_in_dollars": "not in dollars",
    "placeholders": "placeholder",
    "ambiguous": "ambiguous",
    "partial_contracts": "partial",
}


class PriceKind(NamedTuple):
    """Prices of one kind may be set side by side."""

    price_type: str
    plan_class: PlanClass | None = None

    @classmethod
    def of(cls, row: ResultRow) -> "PriceKind":
        return cls(row["price_type"], row["plan_class"])

    def __str__(self) -> str:
        if self.plan_class is None:
            return self.price_type.split()[0].capitalize()
        name = "Unknown class" if self.plan_class == "unknown" else CLASS_LABELS[self.plan_class]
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
    *(PriceKind("negotiated", name) for name in ("commercial", "exchange", "medicare", "medicaid")),
    *(PriceKind("cash price"), PriceKind("gross charge")),
]


class Segment(msgspec.Struct, frozen=True, dict=True):
    """The prices of one service. `lead` is the kind by which its hospitals are ranked."""

    context: Context
    prices: list[ResultRow]
    wanted_class: str
    is_drug: bool

    @cached_property
    def names(self) -> dict[str, Cell]:
        return {price["publisher_id"]: hospital(price) for price in self.prices}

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
        priced = [
            price
            for price in self.by_kind[kind].values()
            if price["median"] or price["paid_amount"]
        ]
        is_rate, is_negotiated = kind.plan_class is not None, kind.price_type == "negotiated"
        votes = sum(price["no_vote_reason"] is None for price in priced)
        return bool(priced), is_rate, kind.plan_class == self.wanted_class, is_negotiated, votes

    def market(self, kind: PriceKind) -> ResultRow:
        """Every row of a kind has the same market."""
        return next(iter(self.by_kind[kind].values()))

    @cached_property
    def ranked(self) -> list[str]:
        """The publishers, lowest price first. Excluded prices follow, so none looks cheap."""

        def place(publisher: str) -> tuple[object, ...]:
            price = self.by_kind[self.lead].get(publisher)
            if not price or price["median"] is None:
                paid = price and price["paid_amount"]
                return 2 if paid else 3, paid or 0, self.names[publisher].text
            return price["no_vote_reason"] is not None, price["median"], publisher

        return sorted(self.names, key=place)

    def extremes(self, most: int) -> list[str]:
        """All of the ranked publishers if they are few, and else the lowest and the highest."""
        if len(self.ranked) <= most:
            return self.ranked
        leads = self.by_kind[self.lead]
        included = [key for key in self.ranked if key in leads and not leads[key]["no_vote_reason"]]
        if len(included) <= most:
            return self.ranked[:most]
        return [*included[: most // 2], *included[-most // 2 :]]

    @property
    def kinds_shown(self) -> list[PriceKind]:
        beside = (kind for kind in _BESIDE if kind in self.by_kind and self.merit(kind)[0])
        return list(dict.fromkeys([self.lead, *beside]))

    def summary(self, publishers: Sequence[str]) -> TextTable:
        """A row for each of these hospitals, and then the market."""
        lead, *beside = kinds = self.kinds_shown

        def of(
            kind: PriceKind, column: Callable[[ResultRow], Cell | None], publisher: str
        ) -> Cell | None:
            price = self.by_kind[kind].get(publisher)
            return column(price) if price else None

        columns: dict[str, Column] = {"Hospital": self.names.get}
        for heading, column in {str(lead): marked_price, **_BESIDE_A_PRICE}.items():
            columns[heading] = partial(of, lead, column)
        columns |= {str(kind): partial(of, kind, marked_price) for kind in beside}
        markets = {str(k): self.market(k) for k in kinds if self.market(k)["market_median"]}
        footer = [
            {"Hospital": Cell(label), **{kind: show(row[field]) for kind, row in markets.items()}}
            for label, field, show in (
                ("Market median", "market_median", dollars),
                ("25th percentile", "market_p25", dollars),
                ("75th percentile", "market_p75", dollars),
                ("Hospitals included", "market_hospitals", number),
            )
            if markets
        ]
        return table_of(
            publishers, columns, footer, notes=list(self._notes(publishers)), charted=str(lead)
        )

    def _notes(self, publishers: Sequence[str]) -> Iterator[str]:
        """What a reader of the summary must know before quoting it."""
        leads = self.by_kind[self.lead]
        if len(publishers) < len(self.ranked):
            yield f"These are the lowest and highest prices of {len(self.ranked):,} hospitals."
        if self.market(self.lead)["market_median"] is None:
            yield f'There is no market figure under "{self.lead}", which takes three hospitals.'
        yield from paid_notes([leads[key] for key in publishers if key in leads])
        by_reason: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for publisher in publishers:
            for kind in self.kinds_shown:
                price = self.by_kind[kind].get(publisher)
                if price and price["no_vote_reason"] and (price["median"] or kind == self.lead):
                    outcome = "Excluded" if price["median"] else "No contract price"
                    by_reason[outcome, price["no_vote_reason"]][price["display_name"]] = None
        for (outcome, reason), names in by_reason.items():
            yield (
                PARTIAL
                if reason == "partial"
                else f"{outcome}, because {EXCLUDED[reason]}: {listed(names)}."
            )
        unpriced = [
            key
            for key in publishers
            if not any(map(leads.get(key, {}).get, ("median", "paid_amount")))
        ]
        for price_type in ("allowed", "per diem"):
            others = self.by_kind.get(PriceKind(price_type, self.lead.plan_class), {})
            if named := [
                f"{others[key]['display_name']} {marked_price(others[key])}"
                for key in unpriced
                if key in others and others[key]["median"] and price_type != self.lead.price_type
            ]:
                yield f"Not comparable, because they are {price_type} amounts: {listed(named)}."
        if rate := next((price for price in leads.values() if price["medicare_rate"]), None):
            yield (
                f"Medicare's national rate for {rate['medicare_year']} is "
                f"{dollars(rate['medicare_rate'])}."
            )

    @property
    def details(self) -> TextTable:
        return table_of(
            (
                prices[key]
                for key in self.ranked
                for prices in self.by_kind.values()
                if key in prices
            ),
            {
                **WHOSE_COLUMNS,
                **RANGE_COLUMNS,
                "% of own Medicare": _BESIDE_A_PRICE["% of own Medicare"],
                "Not counted": lambda row: dollars(row["partial_price"], "partial"),
                "Left out": lambda row: ", ".join(
                    f"{row[k]:,} {says}" for k, says in _LEFT_OUT.items() if row[k]
                ),
                "Excluded because": lambda row: EXCLUDED.get(row["no_vote_reason"]),
            },
        )

    @property
    def markets(self) -> TextTable:
        return table_of(
            (row for row in map(self.market, self.by_kind) if row["market_median"] is not None),
            {
                "Market": WHOSE_COLUMNS["Price"],
                "Hospitals": lambda row: number(row["market_hospitals"]),
                **{
                    heading: lambda row, name=name: dollars(row[f"market_{name}"])
                    for heading, name in _PERCENTILES.items()
                },
            },
        )


def marked_price(price: ResultRow) -> Cell:
    """No price that is left out of the market is ever shown without its mark."""
    marks = {
        "partial": price["is_partial"],
        "excluded": price["no_vote_reason"],
        "estimate": price.get("is_estimate"),
    }
    return dollars(price["median"], next((mark for mark, applies in marks.items() if applies), ""))


def percent_of_medicare(price: ResultRow, field: str = "percent_of_medicare") -> Cell:
    return percent(None if price["no_vote_reason"] else price[field])


def paid_amount(price: ResultRow) -> Cell:
    """Under a CPT or HCPCS code, an amount may be for the line or for the claim."""
    return dollars(price.get("paid_amount"), "" if _is_whole_claim(price) else "unclear scope")


def paid_notes(prices: Sequence[ResultRow]) -> Iterator[str]:
    paid = [price for price in prices if price.get("paid_amount")]
    if codes := sorted({code_name(price["paid_code"]) for price in paid if _is_whole_claim(price)}):
        yield (
            f"Paid is the typical allowed amount of a whole claim under {listed(codes)}. "
            f"{ALLOWED_AMOUNT}"
        )
    if not all(map(_is_whole_claim, paid)):
        yield "A paid amount of unclear scope may be for this service alone or for the whole claim."


def _is_whole_claim(price: ResultRow) -> bool:
    return (price.get("paid_code") or price["code_key"]).startswith(("MS-DRG:", "APC:"))


PAID_COLUMNS: dict[str, Callable[[ResultRow], Cell | None]] = {
    "Paid": paid_amount,
    "Claims": lambda row: number(row.get("paid_claims")),
}
_BESIDE_A_PRICE: dict[str, Callable[[ResultRow], Cell | None]] = {
    "% of Medicare": percent_of_medicare,
    "% of own Medicare": partial(percent_of_medicare, field="percent_of_own_medicare"),
    **PAID_COLUMNS,
}
WHOSE_COLUMNS: dict[str, Column] = {
    "Hospital": hospital,
    "Price": lambda row: str(PriceKind.of(row)),
}
RANGE_COLUMNS: dict[str, Column] = {
    "Low": lambda row: dollars(row["low"], "partial" * bool(row["is_partial"])),
    "Median": marked_price,
    "High": lambda row: dollars(row["high"], "partial" * bool(row["is_partial"])),
    "Contracts": lambda row: number(row["counted"]),
    **PAID_COLUMNS,
}
