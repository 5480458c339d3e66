"""Whole hospitals arranged for reading: the ranking, and their service lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from catalog_layout.errors import counted
from hospital_lakehouse.market.answers.study import REASONS, Study
from hospital_lakehouse.market.pages.head_to_head import INCOMPLETE, PARTS, head_to_head_findings
from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    capitalized,
    dollars,
    hospital,
    listed,
    number,
    percent,
    table_of,
)
from hospital_lakehouse.market.pages.wording import (
    ALLOWED_AMOUNT,
    BASES,
    line_names,
    plans,
)
from hospital_lakehouse.market.services.common import SERVICE_LINES
from hospital_lakehouse.market.tables.workspace import ResultRow

_INDEX = "An index of 100 is the middle of these hospitals."
_STAYS = ("inpatient_surgery", "inpatient_medical", "maternity")


class Basis(NamedTuple):
    """Where a row of the ranking has the figures of one basis."""

    name: str
    prefix: str
    reason: str
    is_index: bool = False

    def rank(self, row: ResultRow) -> int | None:
        return row[f"{self.name}_rank"]

    def figure(self, row: ResultRow, part: str = "overall") -> Cell:
        is_overall = part == "overall"
        mark = INCOMPLETE if self.missing(row, part) else ""
        if self.is_index:
            return number(row["price_index" if is_overall else f"{part}_index"], mark)
        field = "percent_of_medicare" if is_overall else f"{part}_percent"
        return percent(row[self.prefix + field], mark)

    def missing(self, row: ResultRow, part: str = "overall") -> list[str]:
        lines = row[self.prefix + "missing_lines"] or []
        return [
            line
            for line in lines
            if part in ("overall", "inpatient" if line in _STAYS else "outpatient")
        ]

    def ranked(self, ranking: Sequence[ResultRow]) -> list[ResultRow]:
        return sorted(filter(self.rank, ranking), key=lambda row: self.rank(row) or 0)


PAID = Basis("paid", "paid_", "no_paid_reason")
CONTRACT = Basis("contract", "", "no_index_reason")


def _bases(study: Study, ranking: Sequence[ResultRow]) -> list[Basis]:
    """Contract prices are given as an index, unless Medicare's rates cover all who are ranked."""
    is_covered = all(row["percent_of_medicare"] for row in CONTRACT.ranked(ranking))
    contract = CONTRACT._replace(is_index=not (study.market.prices.has_medicare and is_covered))
    return [PAID, contract] if study.market.medicare.years else [contract]


def ranking_tables(study: Study, ranking: Sequence[ResultRow]) -> list[TextTable]:
    """One for each basis, so that neither is read against the other."""
    *others, last = (_ranking_table(study, ranking, basis) for basis in _bases(study, ranking))
    return [*others, replace(last, notes=[*last.notes, *_own_medicare_notes(study, ranking)])]


def _ranking_table(study: Study, ranking: Sequence[ResultRow], basis: Basis) -> TextTable:
    settings = PARTS[1:]

    def by_setting(row: ResultRow) -> list[float]:
        return [basis.figure(row, part).value or float("inf") for part in settings]

    partly = [r for r in ranking if not basis.rank(r) and any(basis.figure(r, s) for s in settings)]
    overall = "Index" if basis.is_index else "% of Medicare"
    columns: dict[str, Column] = {
        "Rank": lambda row: number(basis.rank(row)),
        "Hospital": hospital,
        overall: basis.figure,
        "Inpatient": partial(basis.figure, part="inpatient"),
        "Outpatient": partial(basis.figure, part="outpatient"),
        "% of own Medicare": lambda row: percent(row[basis.prefix + "percent_of_own_medicare"]),
    }
    scale = "as a percent of Medicare's national rates"
    if basis is PAID:
        columns["Claims"] = lambda row: number(row["paid_claims"])
        caption = f"The allowed amounts of {plans(study.plan_class)} on past claims, {scale}."
    else:
        columns.setdefault("Index", lambda row: number(row["price_index"]))
        columns["Services"] = lambda row: number(row["services"])
        columns.setdefault("% of Medicare", lambda row: percent(row["percent_of_medicare"]))
        scale = "" if basis.is_index else f", {scale}"
        caption = f"The stated prices of {plans(study.plan_class)}{scale}. {_INDEX}"
    return table_of(
        [*basis.ranked(ranking), *sorted(partly, key=by_setting)],
        columns,
        title=f"Ranking by {BASES[basis.name]}",
        caption=caption,
        notes=list(_ranking_notes(study, ranking, basis)),
        charted=overall,
    )


def _ranking_notes(study: Study, ranking: Sequence[ResultRow], basis: Basis) -> Iterator[str]:
    lacking = []
    for row in ranking:
        shown = (part for part in PARTS if basis.figure(row, part))
        if lines := dict.fromkeys(line for part in shown for line in basis.missing(row, part)):
            lacking.append(f"{row['display_name']} omits {line_names(lines)}")
    if lacking:
        yield f"Compare an incomplete figure only by service line: {'; '.join(lacking)}."
    unranked = defaultdict(list)
    for row in ranking:
        if not basis.rank(row) and row[basis.reason]:
            unranked[row[basis.reason]].append(hospital(row))
    # A reason is true of these plans, and not always of the whole file.
    scope = study.scope
    who = "the chosen plans" if scope.payers or scope.plans else plans(study.plan_class)
    for reason, hospitals in unranked.items():
        why = REASONS[reason].replace("its ", "the ")
        yield f"No {scope.setting or 'overall'} rank for {who}, because {why}: {listed(hospitals)}."
    if basis is PAID and (
        left_out := [
            f"{listed(row['insurers_left_out'])} at {row['display_name']}"
            for row in ranking
            if row["insurers_left_out"]
        ]
    ):
        yield (
            "Left out, because the amounts are far from the insurer's own stated rates: "
            f"{listed(left_out)}."
        )


def omissions(ranking: Sequence[ResultRow]) -> Iterator[str]:
    """`unused_table` in brief."""
    if plans_omitted := sum(row["plans_without_dollars"] or 0 for row in ranking):
        yield (
            f"Contract figures omit {counted(plans_omitted, 'plan')} that pay a percent of "
            "charges or by a formula."
        )
    if any(row["other_drgs"] for row in ranking):
        yield "APR-DRGs and DRGs of unstated type are not used."


def unused_table(ranking: Sequence[ResultRow]) -> TextTable:
    return table_of(
        (row for row in ranking if row["plans_without_dollars"] or row["other_drgs"]),
        {
            "Hospital": hospital,
            "Plans without dollar prices": lambda row: number(row["plans_without_dollars"] or None),
            "Other kinds of DRG": lambda row: number(row["other_drgs"] or None),
        },
        title="What the ranking omits",
        caption=(
            "Contract figures omit plans that pay a percent of charges or by a formula. Both "
            "bases omit APR-DRGs and DRGs of unstated type, which Medicare does not price."
        ),
    )


def line_tables(study: Study, levels: Sequence[ResultRow]) -> Iterator[TextTable]:
    """For each basis, a row for each hospital and a column for each service line."""
    market = study.market

    def figure(lines: dict[str, ResultRow], line: str) -> Cell:
        if not (row := lines.get(line)):
            return Cell()
        if row["no_figure_reason"] == "whole_visit":
            return dollars(row["dollars_per_claim"])
        if row["basis"] == "paid" or market.prices.has_medicare:
            return percent(row["percent_of_medicare"])
        return number(row["price_index"])

    for basis, name in list(BASES.items())[:2]:
        hospitals: dict[str, dict[str, ResultRow]] = defaultdict(dict)
        for row in levels:
            if row["basis"] == basis:
                hospitals[row["publisher_id"]][row["service_line"]] = row
        shown = [
            (market.hospitals[key], lines)
            for key, lines in hospitals.items()
            if any(figure(lines, line) for line in SERVICE_LINES)
        ]
        if not shown:
            continue
        is_percent = basis == "paid" or market.prices.has_medicare
        caption = "Percent of Medicare's national rates." if is_percent else _INDEX
        if basis == "paid":
            caption += (
                " An emergency visit is in dollars, as Medicare's rate covers only part of it."
            )
        yield table_of(
            sorted(shown, key=lambda each: each[0].display_name),
            {
                "Hospital": lambda each: hospital(next(iter(each[1].values()))),
                **{
                    label: lambda each, line=line: figure(each[1], line)
                    for line, label in SERVICE_LINES.items()
                },
                "CMS stars": lambda each: number(each[0].stars),
                "Ownership": lambda each: each[0].ownership,
            },
            title=f"Lines by {name}",
            caption=f"{caption} A blank means too little evidence.",
        )


def findings(
    study: Study, ranking: Sequence[ResultRow], head_to_head: Sequence[ResultRow]
) -> list[str]:
    """The answer in sentences. There are none if no two hospitals can be compared."""
    who = plans(study.plan_class)
    if sentences := list(head_to_head_findings(who, head_to_head)):
        return sentences
    bases = _bases(study, ranking)
    # Small hospitals often list no stays, and can still be compared on one setting.
    for parts in (PARTS[:1], PARTS[1:]):
        ranges = (_range(who, ranking, basis, part) for basis in bases for part in parts)
        if sentences := list(filter(None, ranges)):
            return sentences
    return []


def _range(who: str, ranking: Sequence[ResultRow], basis: Basis, part: str) -> str | None:
    rows = [row for row in ranking if basis.figure(row, part)]
    if len(rows) < 2:
        return None
    lowest, *_, highest = sorted(rows, key=lambda row: basis.figure(row, part).value or 0)
    low, high = (basis.figure(row, part).text for row in (lowest, highest))
    low = f"an index of {low}" if basis.is_index else f"{low} of Medicare"
    care = "" if part == "overall" else f"for {part} care, "
    verb = f"{who} paid" if basis is PAID else f"contract prices for {who} run"
    omitted = (
        f" The figure for {row['display_name']} omits {line_names(basis.missing(row, part))}."
        for row in (lowest, highest)
        if basis.missing(row, part)
    )
    return capitalized(
        f"{care}{verb} from {low} at {lowest['display_name']} to {high} at "
        f"{highest['display_name']}, among the {len(rows):,} hospitals with enough "
        f"{BASES[basis.name]}.{''.join(omitted)}"
    )


def terms(study: Study, ranking: Sequence[ResultRow]) -> Iterator[str]:
    """What the figures rest on."""
    if paid := PAID.ranked(ranking):
        claims = float(f"{sum(row['paid_claims'] for row in paid):.2g}")
        yield (
            f"The paid figures rest on the allowed amounts of about {claims:,.0f} claims. "
            f"{ALLOWED_AMOUNT}"
        )
    if paid and CONTRACT.ranked(ranking):
        yield (
            "Paid figures are the better guide, because contract prices miss outlier payments and "
            "percent-of-charge plans. Never compare a paid figure with a contract figure."
        )
    if any(
        row[f"{each.prefix}percent_of_own_medicare"] for row in ranking for each in (PAID, CONTRACT)
    ):
        yield "A hospital's own Medicare rates also allow for its wages, teaching and unpaid care."
    yield from study.notes()


def _own_medicare_notes(study: Study, ranking: Sequence[ResultRow]) -> Iterator[str]:
    """Why a ranked hospital has no percent of its own Medicare rates."""
    if not study.market.medicare.years:
        return
    ranked = [row for row in ranking if PAID.rank(row) or CONTRACT.rank(row)]
    yield from study.market.own_medicare_notes([row["publisher_id"] for row in ranked])
