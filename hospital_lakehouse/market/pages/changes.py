"""The changes between two files, arranged for reading."""

from collections.abc import Sequence

from hospital_lakehouse.market.pages.text_tables import Figure, TextTable, number, shortened
from hospital_lakehouse.market.tables.workspace import ResultRow

TEXT_SHOWN = 32

_CONTEXT = ("setting", "billing_class", "modifiers", "drug_unit")


def summary_table(kinds: Sequence[ResultRow]) -> TextTable:
    rows = [[k["rate_kind"], k["change"], number(k["rates"]), _percent(k)] for k in kinds]
    return TextTable(("kind", "change", "count", "median"), rows)


def renamed_table(plans: Sequence[ResultRow]) -> TextTable:
    names = ("old_payer_name", "old_plan_name", "payer_name", "plan_name")
    rows = [[plan[name] for name in names] for plan in plans]
    return TextTable(("old payer", "old plan", "new payer", "new plan"), rows)


def changes_table(changes: Sequence[ResultRow]) -> TextTable:
    columns = ("change", "old", "new", "by", "codes", "description", "payer", "plan", "methodology")
    rows = [
        [
            *(row["change"], _stated(row, "old"), _stated(row, "new"), _percent(row)),
            *(row["codes"], shortened(row["description"], TEXT_SHOWN)),
            *(row["payer_name"] or row["rate_kind"], row["plan_name"], row["methodology"]),
            ", ".join(filter(None, map(row.get, _CONTEXT))),
        ]
        for row in changes
    ]
    return TextTable((*columns, "context"), rows)


def _percent(row: ResultRow) -> Figure | None:
    return None if row["percent_change"] is None else Figure(f"{row['percent_change']:+,.1f}%")


def _stated(change: ResultRow, side: str) -> str | None:
    amount = change[f"{side}_amount"]
    if amount is None:
        return shortened(change[f"{side}_algorithm"], TEXT_SHOWN)
    if change["rate_kind"] == "percentage":
        return Figure(f"{amount.normalize():f}%")
    return Figure(f"{amount:,.2f}" if amount >= 1 else f"{amount:.4f}")
