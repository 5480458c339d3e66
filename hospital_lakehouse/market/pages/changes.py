"""The changes between two files, arranged for reading."""

from collections.abc import Sequence

from hospital_lakehouse.market.pages.text_tables import Cell, TextTable, number, shortened, table_of
from hospital_lakehouse.market.tables.workspace import ResultRow

TEXT_SHOWN = 32

_CONTEXT = ("setting", "billing_class", "modifiers", "drug_unit")


def summary_table(kinds: Sequence[ResultRow]) -> TextTable:
    figures = {"Count": lambda row: number(row["rates"]), "Median": _percent}
    return table_of(kinds, {"Kind": "rate_kind", "Change": "change", **figures})


def renamed_table(plans: Sequence[ResultRow]) -> TextTable:
    old = {"Old payer": "old_payer_name", "Old plan": "old_plan_name"}
    return table_of(plans, {**old, "New payer": "payer_name", "New plan": "plan_name"})


def changes_table(changes: Sequence[ResultRow]) -> TextTable:
    return table_of(
        changes,
        {
            "Change": "change",
            "Old": lambda row: _stated(row, "old"),
            "New": lambda row: _stated(row, "new"),
            "By": _percent,
            "Codes": "codes",
            "Description": lambda row: shortened(row["description"], TEXT_SHOWN),
            "Payer": lambda row: row["payer_name"] or row["rate_kind"],
            "Plan": "plan_name",
            "Methodology": "methodology",
            "Context": lambda row: ", ".join(filter(None, map(row.get, _CONTEXT))),
        },
    )


def _percent(row: ResultRow) -> Cell | None:
    change = row["percent_change"]
    return None if change is None else Cell(f"{change:+,.1f}%", value=change)


def _stated(change: ResultRow, side: str) -> Cell | str | None:
    """With every cent, since a change may be of cents."""
    amount = change[f"{side}_amount"]
    if amount is None:
        return shortened(change[f"{side}_algorithm"], TEXT_SHOWN)
    if change["rate_kind"] == "percentage":
        return Cell(f"{amount.normalize():f}%", value=amount)
    return Cell(f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}", value=amount)
