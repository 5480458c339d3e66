"""Quick questions about a few cells, for working out a grid's layout."""

import re
from collections.abc import Sequence

from source_files.tables.table import Row
from source_files.tables.typing.column_types import kind_of

_NINES = str.maketrans("012345678", "999999999")
_YEAR = re.compile(r"(18|19|20|21)\d\d")


def stripped(cell: str) -> str:
    return cell.replace("\0", "").strip()


def stripped_cells(cells: Sequence[str]) -> list[str]:
    return list(map(stripped if "\0" in "".join(cells) else str.strip, cells))


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def text_of(row: Row) -> str:
    return " ".join(filter(None, map(str.strip, row.cells)))


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number or a date."""
    return kind_of(cell.translate(_NINES)) in ("number", "date")


def is_period(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell)) or kind_of(cell.translate(_NINES)) == "date"
