"""Which shapes are numbers, and which decimal mark a column of them uses."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import bytes_of, with_bytes
from source_files.tables.table import ColumnType
from source_files.tables.typing.conversion import Conversion, stays_text

_BIGINT_DIGITS = 18
_SPACERS = frozenset(" \u00a0\u202f'")
_CURRENCY = r"US\$|U\$S|R\$|[$€£]"
_NUMBER = re.compile(
    rf"""(?P<sign>[-+−(]?) (?:(?P<before>{_CURRENCY}) \s? (?P<late_sign>-?))?
    (?P<digits>[.,]?\d (?:[\d.,' \u00a0\u202f]*\d)?) (?P<exponent>[eE][-+]?\d{{1,3}})?
    (?:\s? (?P<after>{_CURRENCY}))? (?P<bracket>\)?)""",
    re.VERBOSE | re.ASCII,
)
_DIGITS_BY_MARK = {
    ".": re.compile(r"(\d*|9\d{0,2}([,' \u00a0\u202f])\d{3}(\2\d{3})*)(\.\d+)?"),
    ",": re.compile(r"(\d*|9\d{0,2}([.' \u00a0\u202f])\d{3}(\2\d{3})*)(,\d+)?"),
}
_COMMA_TO_POINT = bytes.maketrans(b",", b".")


class NumberShape(NamedTuple):
    marks: frozenset[str]
    """The decimal marks under which it is a number."""
    currency: str
    is_code: bool
    """Whether it opens as only codes and telephone numbers do: 007, +541143218765."""


@lru_cache(maxsize=4096)
def number_shape(shape: str) -> NumberShape | None:
    if not (match := _NUMBER.fullmatch(shape)):
        return None
    sign, digits, exponent = match["sign"], match["digits"], match["exponent"]
    is_whole = digits.isdigit()
    if (sign == "(") != bool(match["bracket"]) or (sign and match["late_sign"]):
        return None
    if is_whole and (sign == "(" or (exponent and exponent[1].isdigit())):
        return None  # (3) is a footnote, and 12E3 a code
    marks = frozenset(mark for mark, form in _DIGITS_BY_MARK.items() if form.fullmatch(digits))
    is_code = digits.startswith("09") or (sign == "+" and is_whole and len(digits) > 6)
    currency = (match["before"] or "") + (match["after"] or "")
    return NumberShape(marks, currency, is_code) if marks else None


def read_numbers(shapes: Mapping[str, NumberShape], has_native_fractions: bool) -> Conversion:
    """`has_native_fractions`: some values were stored as numbers, so their points are decimal."""
    marks = frozenset(".,").intersection(*(number.marks for number in shapes.values()))
    currencies = {number.currency for number in shapes.values()} - {""}
    symbols = set("".join(shapes)) - set("09-")
    if has_native_fractions:
        commas_settle = any("," in s and n.marks == {"."} for s, n in shapes.items())
        marks &= {"."} if "," not in symbols or commas_settle else set()
    if not marks:
        return stays_text("its numbers mix decimal points and decimal commas")
    if len(marks) == 2 and symbols & set(".,"):
        example = "1.613" if "." in symbols else "1,613"
        return stays_text(f"nothing tells whether a value like {example} has decimals or thousands")
    if len(marks) == 2 and symbols & _SPACERS and len(shapes) == 1:
        return stays_text("its digits are always spaced alike, as in codes and telephone numbers")
    if len(currencies) > 1:
        return stays_text(f"it mixes currencies: {', '.join(sorted(currencies))}")
    mark = max(marks)
    is_whole = not symbols & {mark, "e", "E"} and all(
        shape.count("9") <= _BIGINT_DIGITS for shape in shapes
    )
    dropped = symbols - {mark, *"eE+(−"}
    changes = dict.fromkeys(dropped, "") | dict.fromkeys(symbols & set("(−"), "-")
    return Conversion(
        ColumnType.BIGINT if is_whole else ColumnType.NUMERIC,
        partial(_respell, changes, mark) if changes or mark == "," else None,
        f"is in {currencies.pop()}; the sign was dropped" if currencies else "",
    )


def _respell(changes: dict[str, str], mark: str, values: pa.StringArray) -> pa.StringArray:
    for old, new in changes.items():
        values = pc.replace_substring(values, old, new)
    if mark == ",":
        values = with_bytes(values, bytes_of(values).translate(_COMMA_TO_POINT))
    return values
