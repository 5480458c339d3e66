"""Two hospitals, or two insurers, arranged for reading side by side."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from catalog_layout.errors import counted
from hospital_lakehouse.market.pages.text_tables import (
    Cell,
    Column,
    TextTable,
    listed,
    number,
    percent,
    table_of,
)
from hospital_lakehouse.market.pages.wording import (
    BASES,
    LINES,
    line_names,
)
from hospital_lakehouse.market.tables.workspace import ResultRow

INCOMPLETE = "incomplete"
TIE_PERCENT = 5
PARTS = ("overall", "inpatient", "outpatient")


def head_to_head_tables(rows: Sequence[ResultRow]) -> list[TextTable]:
    """Two hospitals by service line, and by insurer."""
    if not rows:
        return []
    first, second = rows[0]["display_name"], rows[0]["other_display_name"]

    def lower(row: ResultRow) -> str:
        gap = row["percent_of_other"] - 100
        return "About the same" if abs(gap) < TIE_PERCENT else first if gap < 0 else second

    lines = sorted((row for row in rows if not row["payer"]), key=_line_order)
    insurers = side_by_side((row for row in rows if row["payer"]), "payer")
    lacking = next((row["missing_lines"] for row in lines if row["missing_lines"]), None)
    return [
        table_of(
            lines,
            {
                "Service line": lambda row: LINES[row["service_line"]],
                "Percent": partial(marked_percent, field="percent_of_other"),
                "Lower-priced": lower,
                "Services": lambda row: number(row["services"]),
                "Basis": lambda row: BASES[row["basis"]],
            },
            title="Head-to-head by line",
            caption=f"{first} as a percent of {second}, on the services that both price.",
            notes=[f"An incomplete figure omits {line_names(lacking)}."] if lacking else [],
        ),
        table_of(
            insurers,
            {"Insurer": "payer", **part_columns("percent_of_other")},
            title="Head-to-head by insurer",
            caption=f"{first} as a percent of {second}, for each insurer at both."
            if insurers
            else "No insurer prices enough of the same services at both hospitals.",
            notes=incomplete_note([row for row in rows if row["payer"]]),
        ),
    ]


def side_by_side(rows: Iterable[ResultRow], *keys: str) -> list[ResultRow]:
    """One row for each key, which holds its `overall`, `inpatient` and `outpatient` rows."""
    joined: dict[tuple[object, ...], ResultRow] = {}
    for row in rows:
        if row["service_line"] in PARTS:
            joined.setdefault(tuple(row[key] for key in keys), dict(row))[row["service_line"]] = row
    return list(joined.values())


def part_columns(field: str) -> dict[str, Column]:
    """For the rows of `side_by_side`."""

    def figure(row: ResultRow, part: str) -> Cell | None:
        return marked_percent(row[part], field) if part in row else None

    columns: dict[str, Column] = {LINES[part]: partial(figure, part=part) for part in PARTS}
    return {"Basis": lambda row: BASES[row["basis"]], **columns}


def marked_percent(row: ResultRow, field: str) -> Cell:
    return percent(row[field], INCOMPLETE if row["missing_lines"] else "")


def incomplete_note(rows: Sequence[ResultRow]) -> list[str]:
    is_needed = any(row["missing_lines"] for row in rows)
    return ["An incomplete figure omits one or more service lines."] if is_needed else []


def _line_order(row: ResultRow) -> int:
    return list(LINES).index(row["service_line"])


def head_to_head_findings(who: str, rows: Sequence[ResultRow]) -> Iterator[str]:
    if not (lines := sorted((row for row in rows if not row["payer"]), key=_line_order)):
        return
    parts = [row for row in lines if row["service_line"] in PARTS]
    # An overall figure that rests on one setting is called by that setting's name.
    widest, *others = parts[-1:] if len(parts) == 2 else parts or lines[:1]
    part = widest["service_line"]
    care = "" if part == "overall" else f" for {LINES[part].lower()} care"
    lacks = (
        f" That leaves out {line_names(widest['missing_lines'])}."
        if widest["missing_lines"]
        else ""
    )
    yield (
        f"For {who}, {widest['display_name']} costs {percent(widest['percent_of_other'])} of what "
        f"{widest['other_display_name']} does{care}, going by {BASES[widest['basis']]} for the "
        f"{counted(widest['services'], 'service')} that both price.{lacks}"
    )
    if others:
        each = (
            f"{percent(row['percent_of_other'])} for {row['service_line']} care" for row in others
        )
        yield f"The figure is {listed(each)}."
