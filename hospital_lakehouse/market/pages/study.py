"""The rest of a study arranged for reading: insurers, services' prices, cash prices and files."""

import statistics
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from hospital_lakehouse.market.pages.head_to_head import (
    incomplete_note,
    marked_percent,
    part_columns,
    side_by_side,
)
from hospital_lakehouse.market.pages.segment import (
    marked_price,
    paid_amount,
    percent_of_medicare,
)
from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    dollars,
    hospital,
    listed,
    number,
    percent,
    share,
    table_of,
)
from hospital_lakehouse.market.pages.wording import (
    BASES,
    EXCLUDED,
    LINES,
    PARTIAL,
    WHOLE_CLAIM,
    code_name,
    plans,
)
from hospital_lakehouse.market.tables.workspace import ResultRow

SERVICES_FOR_A_SHARE = 5

_PAIR: dict[str, Column] = {
    "Insurer": "payer",
    "Pays": lambda pair: marked_percent(pair, "percent_of_other"),
    "Of what this one pays": "other_payer",
}


def insurers_table(pairs: Sequence[ResultRow], plan_class: str) -> TextTable:
    """Each pair once, across hospitals, with the insurer that pays less first."""
    shown = sorted(
        (pair for pair in _lower_first(pairs) if pair["publisher_id"] is None),
        key=itemgetter("payer", "percent_of_other"),
    )
    return table_of(
        shown,
        {
            **_PAIR,
            "Hospitals": lambda pair: number(pair["hospitals"]),
            "Basis": lambda pair: BASES[pair["basis"]],
        },
        title="Insurers side by side",
        caption=(
            f"Two insurers' {plans(plan_class)}, at the same hospitals and on the services "
            "that both price."
        )
        if shown
        else "No two of these insurers price enough of the same services at one hospital.",
        notes=incomplete_note(shown),
    )


def pairs_table(pairs: Sequence[ResultRow]) -> TextTable:
    """The same pairs, hospital by hospital."""
    shown = sorted(
        (pair for pair in _lower_first(pairs) if pair["publisher_id"]),
        key=itemgetter("display_name", "publisher_id", "payer", "percent_of_other"),
    )
    return table_of(
        shown,
        {
            "Hospital": hospital,
            **_PAIR,
            "Services": lambda pair: number(pair["services"]),
            "Basis": lambda pair: BASES[pair["basis"]],
        },
        title="Insurer pairs by hospital",
        notes=incomplete_note(shown),
        folds=[1],
    )


def _lower_first(pairs: Sequence[ResultRow]) -> list[ResultRow]:
    """Each pair comes both ways. This keeps the way in which it is lower across hospitals."""
    across = {
        (p["payer"], p["other_payer"]): p["percent_of_other"]
        for p in pairs
        if not p["publisher_id"]
    }

    def standing(payer: str, other: str) -> tuple[float, str]:
        return across.get((payer, other), 100), payer

    return [
        p
        for p in pairs
        if standing(p["payer"], p["other_payer"]) < standing(p["other_payer"], p["payer"])
    ]


def insurer_levels_table(levels: Sequence[ResultRow], plan_class: str) -> TextTable:
    """Each insurer at each hospital, with the large insurers first."""
    return table_of(
        sorted(
            side_by_side(levels, "publisher_id", "payer", "basis"),
            key=lambda row: (
                row["display_name"],
                row["publisher_id"],
                row["basis"] != "paid",
                not row["is_large"],
            ),
        ),
        {"Hospital": hospital, "Insurer": "payer", **part_columns("percent_of_medicare")},
        title="Insurers at each hospital",
        caption=(
            f"Each insurer's {plans(plan_class)}, as a percent of Medicare's national rates. "
            "Compare figures of one basis only."
        )
        if levels
        else (
            "No insurer has a percent of Medicare. That takes Medicare's tables, and enough "
            "claims or prices."
        ),
        notes=incomplete_note(levels),
        folds=[1],
    )


def prices_table(prices: Sequence[ResultRow], plan_class: str) -> TextTable:
    """Every service's price at every hospital that has one, by service line."""
    shown = [row for row in prices if row["median"] is not None or row["paid_amount"] is not None]
    shown.sort(
        key=lambda row: (
            *(list(LINES).index(row["service_line"]), _name(row), row["code_key"], row["setting"]),
            *(
                row["median"] is None,
                bool(row["no_vote_reason"]),
                row["median"] or row["paid_amount"],
            ),
        )
    )
    marks = {marked_price(row).aside for row in shown}
    return table_of(
        shown,
        {
            "Service line": lambda row: LINES[row["service_line"]],
            "Service": _name,
            "Code": lambda row: code_name(row["code_key"]),
            "Median": lambda row: dollars(row["market_median"]),
            "Hospital": hospital,
            "Contract price": marked_price,
            "% of Medicare": percent_of_medicare,
            "Paid amount": paid_amount,
            "Claims": lambda row: number(row["paid_claims"]),
        },
        title="Prices by service",
        caption=(
            f"Each hospital's price for {plans(plan_class)}, lowest first. A median takes "
            f"three hospitals. {WHOLE_CLAIM}"
        )
        if shown
        else f"No hospital has a price of {plans(plan_class)} for these services.",
        notes=[
            note for mark, note in (("partial", PARTIAL), ("excluded", EXCLUDED)) if mark in marks
        ],
        folds=[1, 3] if any(row["market_median"] for row in shown) else [1, 2],
    )


def cash_table(services: Sequence[ResultRow]) -> TextTable:
    """A row for each hospital, first those where cash is most often the lower price."""
    hospitals = []
    for _, group in groupby(services, itemgetter("publisher_id")):
        rows = list(group)
        lower = sum(row["cash_is_lower"] for row in rows)
        typical = statistics.median(row["percent_of_commercial"] for row in rows)
        figures = (
            {"share": lower / len(rows), "typical": typical}
            if len(rows) >= SERVICES_FOR_A_SHARE
            else {}
        )
        hospitals.append({**rows[0], "services": len(rows), "lower": lower, **figures})
    return table_of(
        sorted(hospitals, key=lambda row: -row.get("share", -1)),
        {
            "Hospital": hospital,
            "Services with both": lambda row: number(row["services"]),
            "Cash is lower": lambda row: number(row["lower"]),
            "Share": lambda row: share(row.get("share")),
            "Median cash %": lambda row: percent(row.get("typical")),
        },
        title="Cash against employer plans",
        caption=(
            "Each hospital's cash price as a percent of its price for employer plans. A cash price "
            "may cover only the procedure, where a contract's covers the whole visit."
            if services
            else (
                "Within these filters, no service has both a cash price and an employer "
                "plan's price."
            )
        ),
    )


def cheaper_in_cash_table(
    services: Sequence[ResultRow], first_rows: int | None = None
) -> TextTable:
    """The largest savings first: by hospital, or among all if only the first rows are wanted."""
    lower = [row for row in services if row["cash_is_lower"]]
    lower.sort(key=lambda row: row["cash_price"] - row["commercial_price"])
    return table_of(
        lower if first_rows else sorted(lower, key=itemgetter("display_name", "publisher_id")),
        {
            "Hospital": hospital,
            "Service": lambda row: Cell(_name(row), code_name(row["code_key"])),
            "Cash price": lambda row: dollars(row["cash_price"]),
            "Employer plans": lambda row: dollars(row["commercial_price"]),
        },
        title="Where cash is cheaper",
        folds=[1],
        first_rows=first_rows,
    )


def scorecard_table(scores: Sequence[ResultRow]) -> TextTable:
    notes = [
        "In dollars and class known are shares of the file's rates. Implausible is a share of the "
        "prices that could be judged, and usable is a share of its prices for the common services."
    ]
    notes += (
        f"{row['display_name']} has no usable share. {row['no_share_reason']}"
        for row in scores
        if row["no_share_reason"]
    )
    if unusable := [hospital(row) for row in scores if not row["is_usable"]]:
        notes.append(
            f"Excluded, because too many of the file's prices are implausible: {listed(unusable)}."
        )
    return table_of(
        scores,
        {
            "Hospital": hospital,
            "File's date": lambda row: str(row["effective_date"] or ""),
            "Days old": lambda row: number(row["age_days"]),
            "CMS rules broken": lambda row: number(row["rules_broken"]),
            "In dollars": lambda row: share(row["dollar_share"]),
            "Class known": lambda row: share(row["known_class_share"]),
            "Implausible": lambda row: share(row["implausible_share"]),
            "Usable": lambda row: share(row["usable_share"]),
        },
        title="File scorecard",
        caption="Each hospital's current price file, the most usable first.",
        notes=notes,
    )


def _name(row: ResultRow) -> str:
    return row["name"] or code_name(row["code_key"])
