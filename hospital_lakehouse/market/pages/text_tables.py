"""One description of a table, from which the terminal, the pages and the workbook are made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import msgspec

from hospital_lakehouse.market.tables.workspace import ResultRow


class Cell(msgspec.Struct, frozen=True):
    text: str = ""
    aside: str = ""
    """What must stay beside the text: a hospital's city, or the mark of a partial price."""
    value: float | None = None
    """A figure before rounding, for the workbook."""
    number_format: str = ""
    """Excel's format for that value."""

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text

    def __bool__(self) -> bool:
        return bool(self.text)


class TextTable(msgspec.Struct, frozen=True, kw_only=True):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    footer: Sequence[Sequence[Cell]] = ()
    """Rows that sum up the others."""
    title: str = ""
    """Also its sheet's name, so at most 31 characters."""
    caption: str = ""
    notes: Sequence[str] = ()
    """What a reader must know before quoting it. They are shown even if there are no rows."""
    charted: str = ""
    """The column that a page draws as bars."""
    folds: Sequence[int] = ()
    """A page groups the rows under their first columns: this many for each level."""
    first_rows: int | None = None
    """How many rows a reader sees without asking for the rest."""

    @property
    def figure_columns(self) -> set[int]:
        rows = (*self.rows, *self.footer)
        return {place for row in rows for place, cell in enumerate(row) if cell.value is not None}


Column = str | Callable[[Any], Cell | str | None]
"""A field that holds text, or a function of the row."""


def table_of(
    records: Iterable[Any],
    columns: Mapping[str, Column],
    footer: Iterable[Mapping[str, Cell | str]] = (),
    **described: Any,
) -> TextTable:
    """A row for each record. A column that is empty in every row is left out."""
    records = list(records)
    cells = {
        heading: [
            _cell(each[column] if isinstance(column, str) else column(each)) for each in records
        ]
        for heading, column in columns.items()
    }
    kept = {heading: column for heading, column in cells.items() if any(column)}
    return TextTable(
        columns=list(kept),
        rows=list(zip(*kept.values(), strict=True)),
        footer=[[_cell(row.get(heading)) for heading in kept] for row in footer],
        **described,
    )


def _cell(shown: Cell | str | None) -> Cell:
    return shown if isinstance(shown, Cell) else Cell(shown or "")


def dollars(amount: Decimal | None, mark: str = "") -> Cell:
    """A price. Cents matter below $100, and a dose may cost less than a dime."""
    if amount is None:
        return Cell()
    step = "1" if amount >= 100 else "0.01" if amount >= Decimal("0.1") else "0.0001"
    return Cell(f"${_rounded(amount, step):,}", mark, float(amount), "$#,##0.00")


def total(amount: Decimal | None) -> Cell:
    """A sum of money, which may be negative."""
    if amount is None:
        return Cell()
    whole = _rounded(amount)
    return Cell(f"{'-' * (whole < 0)}${abs(whole):,}", "", float(amount), "$#,##0")


def number(value: float | None, mark: str = "") -> Cell:
    return Cell() if value is None else Cell(f"{_rounded(value):,}", mark, float(value), "#,##0")


def percent(value: float | None, mark: str = "") -> Cell:
    """For 250, not for 2.5."""
    return Cell() if value is None else Cell(f"{_rounded(value):,}%", mark, value / 100, "0%")


def share(value: float | None) -> Cell:
    """A share that is neither none nor all is never rounded to either."""
    if value is None:
        return Cell()
    is_near_end = 0 < value < 0.1 or 0.99 < value < 1
    text = f"{min(max(value, 0.001), 0.999):.1%}" if is_near_end else percent(100 * value).text
    return Cell(text, "", value, "0.0%")


def _rounded(value: float | Decimal, step: str = "1") -> Decimal:
    """Halves go up, as they do in a spreadsheet. Adding zero drops the sign of -0."""
    return Decimal(str(value)).quantize(Decimal(step), ROUND_HALF_UP) + 0


def hospital(row: ResultRow) -> Cell:
    return Cell(row["display_name"], ", ".join(filter(None, (row["city"], row["state"]))))


def listed(names: Iterable[object]) -> str:
    """Every one of them, as in a sentence."""
    *others, last = texts = list(map(str, names))
    if any("," in text or " and " in text for text in texts):
        return "; ".join(texts)
    return f"{', '.join(others)} and {last}" if others else last


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def shortened(text: str | None, length: int) -> str | None:
    return text if not text or len(text) <= length else f"{text[: length - 3]}..."
