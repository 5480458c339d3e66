"""Quick questions about a few cells, for working out a grid's layout."""

import re
from collections.abc import Sequence

from source_files.tables.table import Row
from source_files.tables.typing.evidence import kind_of

_NINES = str.maketrans("012345678", "999999999")
_YEAR = re.compile(r"(18|19|20|21)\d\d")
_CAPTION = (
    r"(fuentes?|notas?|fontes?|sources?|notes?|referencias?|aclaraci[oó]n(es)?)( ?\d| \w+)? ?:"
    r"|elaboraci[oó]n propia"
)
_CALL_MARK = r"(\*+|\(\*+\)|\(\w\)|[¹²³#]|\d/) +\S|\*+[^\W\d]"
_OPENING = re.compile(rf"\s*(?:(?P<caption>{_CAPTION})|{_CALL_MARK})", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |suma )?total(es|s| general)?:?", re.IGNORECASE)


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


def is_footnote(row: list[str], text: str, width: int, is_apart: bool) -> bool:
    """Whether a last row is a footnote. `is_apart`: a blank row or a footnote is above it."""
    if not (is_apart or _OPENING.match(text)):
        return False
    first, *others = (cell for cell in row if cell.strip())
    # In a CSV file, a sentence may be cut up by its own commas.
    is_one_piece = not others or (len(row) != width and not any(map(is_value, others)))
    if opening := _OPENING.match(first):
        if opening["caption"]:
            return is_apart or is_one_piece or len(others) + 1 < width
        return is_one_piece and (is_apart or width > 1)
    if first.rstrip().endswith(":") and len(others) == 1:
        return is_apart and width > 2
    is_sentence = " " in text.strip() and not is_value(first.strip())
    return is_apart and is_one_piece and is_sentence and width > 1


def is_total(row: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, map(str.strip, row)))))
