"""Which shapes are numbers, and which decimal mark a column of them uses."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import bytes_of, with_bytes
from source_files.tables.notes import NoteKind
from source_files.tables.table import ColumnType
from source_files.tables.typing.conversion import Conversion, Hint, Respell, stays_text

OTHER_MARK = {".": ",", ",": "."}

_BIGINT_DIGITS = 18
_SPACERS = frozenset(" \u00a0\u202f\u2009'’")
_SPACER = f"[{''.join(sorted(_SPACERS))}]"
_CURRENCY = r"US\$|U\$S|R\$|[$€£¥₹]"
_DIGITS = rf"[.,]?\d(?:(?:[\d.,]|{_SPACER})*\d)?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−–(]?)(?:(?P<before>{_CURRENCY})\s*(?P<late_sign>[-(]?))?"
    rf"(?P<digits>{_DIGITS})(?P<exponent>[eE][-+]?\d{{1,3}})?"
    rf"(?:{_SPACER}?(?P<after>{_CURRENCY}|%))?(?P<bracket>\)?)(?P<last_sign>-?)",
    re.ASCII,
)
_DIGITS_BY_MARK = {
    # India groups by hundreds above the first thousand: 12,34,567.
    ".": re.compile(
        rf"(\d*|9\d{{0,2}}(,|{_SPACER})\d{{3}}(\2\d{{3}})*|9\d?(,\d\d)+,\d{{3}})(\.\d+)?"
    ),
    ",": re.compile(rf"(\d*|9\d{{0,2}}(\.|{_SPACER})\d{{3}}(\2\d{{3}})*)(,\d+)?"),
}
# A sign, a bracket or a bound such as `<` is part of the number's meaning, and no flag.
_FLAGGED = rf"^[^-−–(<>≤≥\d]*?([-−–]?{_DIGITS})(?:[^-−–+)\d]*|\s*[(\[][^)\]]*[)\]])$"
_DEBIT_OR_CREDIT = r"(?i)\d *[cd]r\.?$"
_FLAGGED_MARK = r"^([:.]+) [a-z]{1,3}$"
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])")
_COMMA_TO_POINT = bytes.maketrans(b",", b".")
_MANY_VALUES = 10
_SEVERAL_VALUES = 3


class NumberShape(NamedTuple):
    marks: frozenset[str]
    """The decimal marks under which it is a number."""
    digits: str
    unit: str
    is_code: bool
    """Whether it opens as only codes and telephone numbers do: 007, +541143218765."""


@lru_cache(maxsize=4096)
def number_shape(shape: str) -> NumberShape | None:
    if not (match := _NUMBER.fullmatch(shape)):
        return None
    sign, digits = match["sign"] + (match["late_sign"] or "") + match["last_sign"], match["digits"]
    exponent = match["exponent"]
    unit = (match["before"] or "") + (match["after"] or "")
    is_whole = digits.isdigit()
    if (sign == "(") != bool(match["bracket"]) or len(sign) > 1:
        return None
    if is_whole and exponent and exponent[1].isdigit():
        return None  # 12E3 is a code
    marks = frozenset(mark for mark, form in _DIGITS_BY_MARK.items() if form.fullmatch(digits))
    if exponent and not is_whole:
        marks &= set(digits)  # 1.613E+03 has no thousands
    is_code = digits.startswith("09") or (sign == "+" and is_whole and len(digits) > 6)
    return NumberShape(marks, digits, unit, is_code) if marks else None


class NumberColumn:
    """A column of numbers. `examples` has a value of each shape, and `counts` how many have it."""

    def __init__(self, examples: Mapping[str, str], counts: Counter[str]) -> None:
        self._examples = examples
        self._counts = counts
        self._shapes = {shape: n for shape in examples if (n := number_shape(shape))}
        self._symbols = set("".join(examples)) - set("09-")

    def doubt(self, is_grouped: bool) -> Conversion | None:
        """Why they may not be plain numbers. `is_grouped`: a mark for thousands is stated."""
        if (bracketed := [s for s in self._shapes if ")" in s]) and self._are_remarks(bracketed):
            return stays_text(
                NoteKind.BRACKETS_IN_DOUBT, self._examples[bracketed[0]], bare_number=False
            )
        # An accountant writes 5.00- for a debit, but 65- and 2019- are open ranges.
        if (signed := [s for s in self._shapes if s[-1] == "-"]) and all(
            s[:-1].isdigit() for s in signed
        ):
            return stays_text(NoteKind.MIXED, "number", self._examples[signed[0]])
        (shape, number), *others = self._shapes.items()
        if not (others or is_grouped) and re.fullmatch(rf"\d+({_SPACER}\d+)+", number.digits):
            return stays_text(NoteKind.SPACED_DIGITS, self._examples[shape])
        return None

    def conversion(self, hint: Hint | None, has_native_fractions: bool) -> Conversion:
        """`has_native_fractions`: some were stored as numbers, so their points are decimal."""
        by_unit = {n.unit: self._examples[s] for s, n in self._shapes.items() if s != "0"}
        if len(by_unit.keys() - {""}) > 1 or {"%", ""} <= by_unit.keys():
            return stays_text(NoteKind.MIXED_UNITS, *by_unit.values(), bare_number=False)
        marks = frozenset(".,").intersection(*(number.marks for number in self._shapes.values()))
        if has_native_fractions and "," not in self._symbols:
            return self._converted(".") if "." in marks else self._mixed()
        if has_native_fractions:
            return self._typed_among_stored(marks, hint)
        if not marks:
            return self._mixed()
        if not self._symbols & set(".,"):
            return self._converted(".")
        if len(marks) == 2:
            return self._settled_by(hint)
        (mark,) = marks
        conversion = self._converted(mark)._replace(notation=mark)
        if hint and not hint.source and hint.notation != mark:
            note = NoteKind.AGAINST_STATED_MARK.of(self._example(lambda n: len(n.marks) == 1), mark)
            return conversion.noting(note)
        return conversion

    def _are_remarks(self, bracketed: list[str]) -> bool:
        """Whether the brackets may hold margins of error or footnote marks, and not losses."""
        has_minus = any(shape[0] in "-−–" for shape in self._shapes)
        are_whole = all(shape.strip("()").isdigit() for shape in bracketed)
        are_all = len(bracketed) == len(self._shapes) and self._counts.total() > 1
        return has_minus or are_whole or are_all

    def _settled_by(self, hint: Hint | None) -> Conversion:
        """The column has values like 1.613, and none that show what the mark is for."""
        mark = "." if "." in self._symbols else ","
        example = self._example(lambda number: mark in number.digits)
        marked, unmarked = 0, Counter[int]()  # the latter by their digits, with 4 for any more
        for shape, number in self._shapes.items():
            count = self._counts[shape] or 1
            if mark in number.digits:
                marked += count
            elif number.digits != "0":
                unmarked[min(len(number.digits), 4)] += count
        # Whoever marks thousands leaves 776 as it is, and seldom writes 1776.
        suggests_thousands = bool(unmarked[3] or (unmarked and marked > _SEVERAL_VALUES))
        if hint and not hint.source:
            return self._converted(hint.notation)
        if unmarked[4] > marked // _MANY_VALUES:
            hint = hint if hint and hint.notation == mark else None
        elif (
            not unmarked[4]
            and min(unmarked[3], marked) >= _SEVERAL_VALUES
            and marked + unmarked.total() >= _MANY_VALUES
        ):
            hint = Hint(OTHER_MARK[mark], "its other values")
        elif hint and hint.notation == mark and suggests_thousands:
            hint = None
        if hint is None:
            return stays_text(NoteKind.MARK_IN_DOUBT, example)
        meaning = f"having {'decimals' if hint.notation == mark else 'thousands'} in {example!r}"
        conversion = self._converted(hint.notation)._replace(notation=hint.notation)
        return conversion.noting(NoteKind.READ_AS.of(meaning, hint.source))

    def _typed_among_stored(self, marks: Collection[str], hint: Hint | None) -> Conversion:
        """A spreadsheet's column has real numbers, and some with commas that were typed as text."""
        typed = [number for number in self._shapes.values() if "," in number.digits]
        stated = hint.notation if hint and not hint.source else ""
        if "." in marks and (stated == "." or any(number.marks == {"."} for number in typed)):
            return self._converted(".")
        one_mark_each = all(len(re.findall("[.,]", n.digits)) < 2 for n in self._shapes.values())
        if stated == "," and one_mark_each:
            conversion = self._converted(".", kept=",")
            return conversion._replace(steps=(*conversion.steps, _commas_to_points))
        example = self._example(lambda number: "," in number.digits)
        return stays_text(NoteKind.MARK_IN_DOUBT, example) if one_mark_each else self._mixed()

    def _mixed(self) -> Conversion:
        with_point = self._example(lambda number: number.marks == {"."})
        with_comma = self._example(lambda number: number.marks == {","})
        return stays_text(NoteKind.MIXED_MARKS, *filter(None, (with_point, with_comma)))

    def _example(self, fits: Callable[[NumberShape], bool]) -> str:
        return next((self._examples[s] for s, number in self._shapes.items() if fits(number)), "")

    def _converted(self, mark: str, kept: str = "") -> Conversion:
        symbols = self._symbols
        is_whole = not symbols & {mark, *kept, "e", "E"} and all(
            shape.count("9") <= _BIGINT_DIGITS for shape in self._shapes
        )
        found = ColumnType.BIGINT if is_whole else ColumnType.NUMERIC
        has_last_sign = any(shape[-1] == "-" for shape in self._shapes)
        if symbols <= {"."} and mark == "." and not has_last_sign:
            return Conversion(found)  # SQL spells them the same.
        minuses = symbols & set("(−–")
        dropped = symbols - minuses - {mark, *kept, *"eE+"}
        changes = dict.fromkeys(dropped, "") | dict.fromkeys(minuses, "-")
        steps: list[Respell] = [
            partial(pc.replace_substring, pattern=a, replacement=b) for a, b in changes.items()
        ]
        if has_last_sign:
            steps.append(partial(pc.replace_substring_regex, pattern="^(.*)-$", replacement=r"-\1"))
        unit = next((number.unit for number in self._shapes.values() if number.unit), None)
        notes = [NoteKind.UNIT_DROPPED.of(unit)] if unit else []
        if "(" in symbols:
            notes.append(NoteKind.BRACKETS_NEGATIVE.of())
        if mark == "," and not is_whole:
            steps.append(_commas_to_points)
        return Conversion(found, tuple(steps), tuple(notes))


def are_coordinates(shapes: Collection[str]) -> bool:
    """Coordinates have a point even in a file with decimal commas, so they are no evidence."""
    return any(re.search(r"(?<![\d.,])\d{1,3}\.\d{5}", shape) for shape in shapes)


def dotted_code(values: Collection[str], is_called_a_code: bool) -> str | None:
    """A value such as 1.10 in a numbered list, beside 1.9 or 1.1. Or a month, such as 2022.10."""
    if any(len(value.partition(".")[0]) > 3 for value in values):
        return max(values) if all(map(_YEAR_AND_MONTH.fullmatch, values)) else None
    fractions = {value: value.partition(".")[2] for value in sorted(values) if "." in value}
    if len(set(map(len, fractions.values()))) < 2:
        return None
    if not is_called_a_code and any(fraction[0] == "0" for fraction in fractions.values()):
        return None
    for value, fraction in fractions.items():
        if len(fraction) > 1 and fraction[-1] == "0":
            previous = value.removesuffix(fraction) + str(int(fraction) - 1)
            if is_called_a_code or value[:-1] in fractions or previous in fractions:
                return value
    return None


def without_flags(values: pa.StringArray) -> pa.StringArray:
    """`12.5 p`, `*12.5` and `12.5 (a)` become `12.5`, and `: c` becomes `:`."""
    bare = pc.replace_substring_regex(values, f"{_FLAGGED}|{_FLAGGED_MARK}", r"\1\2")
    return pc.if_else(pc.match_substring_regex(values, _DEBIT_OR_CREDIT), values, bare)


def without_brackets(values: pa.StringArray) -> pa.StringArray:
    return pc.utf8_trim(values, "()")


def _commas_to_points(values: pa.StringArray) -> pa.StringArray:
    return with_bytes(values, bytes_of(values).translate(_COMMA_TO_POINT))
