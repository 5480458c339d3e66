"""A repricing arranged for reading."""

from collections.abc import Iterator

from catalog_layout.errors import counted
from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    hospital,
    listed,
    number,
    percent,
    share,
    table_of,
    total,
)
from hospital_lakehouse.market.pages.wording import BASES, code_name
from hospital_lakehouse.market.repricing.reprice import Repricing
from hospital_lakehouse.market.tables.workspace import ResultRow

FIRST_ROWS = 15
# By this much in the share of their cost that is from paid amounts.
BASES_DIFFER = 0.2
METHOD = (
    "A claim is priced once, at the hospital's paid amount for its MS-DRG or for the APC of its "
    "main procedure. Where there is none, each line is priced at its contract price, times its "
    "units. Without claim ids, outpatient lines take the contract price first. "
    "Lines with no code of their own count as part of the claim's main procedure."
)
_LEFT_OUT = {
    "professional": "Professional (physicians') lines",
    "no_amount": "Claims with no net amount (denied, reversed or blank)",
    "no_drg": "Inpatient stays with no MS-DRG",
    "no_code": "Lines with no CPT, HCPCS or MS-DRG code",
}


def finding(repricing: Repricing) -> str:
    """The answer in a sentence or two."""
    compared = [row for row in repricing.rows if row["rank"]]
    if not compared:
        return "None of these hospitals has a price for any of the claims."
    lowest, highest = compared[0], compared[-1]
    costs = f"{total(lowest['cost'])} at {_offer(lowest)}"
    if highest is not lowest:
        costs = f"from {costs} to {total(highest['cost'])} at {_offer(highest)}"
    against = f", against an actual {total(lowest['allowed'])}" if lowest["allowed"] else ""
    whole = "facility spending" if repricing.allowed is not None else "the services with a code"
    sentences = (
        f"The claims that can be compared would have cost {costs}{against}. They are "
        f"{share(lowest['compared_share'])} of {whole}."
    )
    paid_shares = [row["paid_basis_share"] or 0 for row in compared]
    if max(paid_shares) - min(paid_shares) > BASES_DIFFER:
        sentences += (
            " Some figures rest more on contract prices than others do. Those tend to run below "
            "paid amounts, so check each one's basis."
        )
    return sentences


def repricing_tables(repricing: Repricing) -> list[TextTable]:
    who: dict[str, Column] = {"Hospital": hospital, "Insurer": "payer"}
    basis: dict[str, Column] = {
        "Basis": _basis,
        "At your insurer's rates": lambda row: share(row["own_insurer_share"] or None),
    }
    sums: dict[str, Column] = {
        "Lines": lambda row: number(row["lines"]),
        "Actual": lambda row: total(row["allowed"]),
    }
    compared = [row for row in repricing.rows if row["rank"]]
    allowed = compared[0]["allowed"] if compared else None
    actual = (
        f" They really cost {total(allowed)}, and negative savings are extra cost."
        if allowed
        else ""
    )
    priced = [row for row in repricing.rows if row["priced_cost"] is not None]
    if all(row["priced_cost"] == row["cost"] for row in priced):
        priced = []  # The first table says it all.
    return [
        table_of(
            compared,
            {
                "Rank": lambda row: number(row["rank"]),
                **who,
                "Repriced": lambda row: total(row["cost"]),
                "Savings": lambda row: total(row["savings"]),
                "Savings %": lambda row: percent(row["savings_percent"]),
                **basis,
            },
            title="Repriced on the same lines",
            caption=f"These are the lines that every one of them can price.{actual}"
            if compared
            else "",
            notes=list(_notes(repricing)),
            charted="Repriced",
        ),
        table_of(
            sorted(priced, key=lambda row: -(row["priced_share"] or 0)),
            {
                **who,
                "Share priced": lambda row: share(row["priced_share"]),
                "Repriced": lambda row: total(row["priced_cost"]),
                "Actual": lambda row: total(row["priced_allowed"]),
                "Savings": lambda row: total(row["priced_savings"]),
                "Basis": lambda row: _basis(row, "priced_"),
            },
            title="Repriced where each can",
            caption="All the lines that each can price. They differ, so do not compare these rows."
            if priced
            else "",
            first_rows=FIRST_ROWS,
        ),
        table_of(
            repricing.by_origin if compared else [],
            {
                "Hospital in the claims": lambda row: row["hospital"] or "Not stated",
                **sums,
                "Repriced": lambda row: total(row["lowest_cost"]),
                "Savings": lambda row: total(row["savings"]),
            },
            title="Claims by their own hospital",
            caption=f"The same lines, repriced at {_offer(compared[0])}."
            if compared and repricing.by_origin
            else "",
            first_rows=FIRST_ROWS,
        ),
        table_of(
            repricing.left_out,
            {"Reason": lambda row: _LEFT_OUT[row["reason"]], **sums},
            title="Lines left out",
        ),
        table_of(
            repricing.unpriced,
            {
                "Service": lambda row: Cell(code_name(row["code_key"]), row["name"] or ""),
                **sums,
                "Unpriced at": lambda row: _lacking(row["lacking"], len(compared)),
            },
            title="Codes not compared",
            first_rows=FIRST_ROWS,
        ),
    ]


def _notes(repricing: Repricing) -> Iterator[str]:
    rows = repricing.rows
    shares = [row["paid_basis_share"] or 0 for row in rows if row["rank"]]
    if any(shares) and "claim" not in repricing.columns:
        yield (
            "The claims have no claim id, so each line counts as a claim of its own. If one stay "
            "or visit has several lines, add the id."
        )
    unpriced = {row["publisher_id"]: hospital(row) for row in rows}
    for row in rows:
        if row["rank"]:
            unpriced.pop(row["publisher_id"], None)
    if shares and unpriced:
        yield f"Too few of the lines have a price to compare: {listed(unpriced.values())}."
    used = listed(f'"{heading}"' for heading in repricing.columns.values())
    amount = "" if repricing.allowed is None else f" for {total(repricing.allowed)}"
    yield (
        f"The claims have {counted(repricing.lines, 'line')}{amount}. The columns used are {used}."
    )


def _basis(row: ResultRow, prefix: str = "") -> str:
    if row[f"{prefix}basis"] == "mixed":
        return f"{share(row[f'{prefix}paid_basis_share'])} paid, the rest contract"
    return BASES.get(row[f"{prefix}basis"], "")


def _lacking(names: list[str], compared: int) -> str:
    if len(names) >= compared:
        return "All of them"
    return listed(names) if len(names) <= 2 else f"{len(names):,} of {compared:,}"


def _offer(row: ResultRow) -> str:
    return " with ".join(filter(None, (row["display_name"], row["payer"])))
