"""What a column's values say about its type, gathered from every one of them.

The shape of a value is its text with every digit a 9, but for a leading 0. A million numbers have
a few dozen shapes, so plain Python can judge every row of a column.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from source_files.tables.arrays import bytes_of, is_among, offsets_of, with_bytes
from source_files.tables.notes import NoteKind
from source_files.tables.table import ColumnType
from source_files.tables.typing.conversion import Conversion, stays_text
from source_files.tables.typing.dates import DateEvidence, date_shape
from source_files.tables.typing.numbers import number_shape, without_flags

CellKind = Literal["missing", "mark", "number", "code", "date", "boolean", "text"]

# What programs write for "no value".
MISSING = frozenset({
    "", "NA", "NULL", "null", "NaN", "nan", "NaT", "\\N",
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#NAME?",
    "#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!",
})  # fmt: skip
# What people print in place of a figure, in lower case and without brackets.
MARKS_FOR_NIL = frozenset({"-", "--", "---", "–", "—", "−", "nil", "none"})
_MARK = re.compile(
    r"[.…:/*†‡?·#!~]{1,5}|[cfsuxz]|n[./ ]?[acdp]\.?|s[./ ]?[di]\.?|k\. ?a\.|null|nan"
    r"|not (available|applicable|published|reported)|no data|unknown|missing|suppressed"
    r"|confidential|\((blank|en blanco|vide|leer|null)\)"
    r"|s(in |/)(datos?|inf(orm(aci[oó]n)?)?\.?)|no disponible|no aplica|sem informação"
)
_BRACKETED_MARK = re.compile(r"[(\[]([a-z]{1,2}|\W{1,3}|n/a)[)\]]")
_LONGEST_TYPED_VALUE = 100
_SHAPES_WORTH_A_REASON = 8
_SHAPES_WEIGHED = 200
_ROWS_COUNTED = 1000
_MAX_QUOTED = 5
_DOTTED = re.compile(r"[09]9{0,2}(\.9{1,3})?|9999\.99")
_LETTERED_CODE = re.compile(r"\d+[A-Z]\d*|[A-Z]{1,3}\d+")
# 12.5 p, 12.5*, 12.5 (a), *12.5 and `: c`. A letter that touches the digits makes a code: 12A.
FLAGGED = re.compile(
    r"[*†‡~]* ?[-−–]?[\d.,:][\d., ]*( [a-zA-Z]{1,3}|[^\w\s]+|[⁰¹²³⁴-⁹]+| ?[(\[].{1,9})?"
)
_YEAR = re.compile(r"(19|20)\d\d")
_MAX_DOTTED = 5000
NINES = bytes.maketrans(b"012345678", b"999999999")
_ZERO, _MINUS, _PLUS = b"0-+"


def shapes_of(values: pa.StringArray) -> pa.StringArray:
    text = bytes_of(values) + b"  "  # so that an empty last value has a first and a second byte
    data = np.frombuffer(text, np.uint8)
    shapes = np.frombuffer(bytearray(text).translate(NINES), np.uint8)
    starts = offsets_of(values)[:-1].astype(np.intp)
    first = data.take(starts)
    starts += (first == _MINUS) | (first == _PLUS)
    shapes[starts[data.take(starts) == _ZERO]] = _ZERO
    if b"#" in text:  # the digit in #DIV/0! is part of a word
        shapes[[found.end() for found in re.finditer(rb"DIV/(?=0!)", text)]] = _ZERO
    return with_bytes(values, shapes)


def misfits(values: pa.StringArray, kind: str, known: Collection[str]) -> np.ndarray:
    """Which values are `known` not to be of that kind, or do not have its shape."""
    shapes = pc.dictionary_encode(shapes_of(values))
    fitting = (kind, "missing", "mark")
    is_odd = np.array([kind_of(shape) not in fitting for shape in shapes.dictionary.to_pylist()])
    return is_odd[shapes.indices.to_numpy()] | is_among(values, known)


def kind_of(shape: str) -> CellKind:
    return "text" if len(shape) > _LONGEST_TYPED_VALUE else _kind_of(shape)


@lru_cache(maxsize=1 << 14)
def _kind_of(shape: str) -> CellKind:
    if shape in MISSING:
        return "missing"
    if "9" not in shape and "0" not in shape:
        word = shape.lower()
        if word in MARKS_FOR_NIL or _MARK.fullmatch(word) or _BRACKETED_MARK.fullmatch(word):
            return "mark"
        return "boolean" if word in ("true", "false") else "text"
    if number := number_shape(shape):
        return "code" if number.is_code else "number"
    return "date" if date_shape(shape) else "text"


class ColumnEvidence:
    """What the values seen so far say about one column."""

    def __init__(self, codes_are_numbers: bool = False) -> None:
        self.has_values = False
        self.kind: CellKind = "missing"
        self.examples: dict[str, str] = {}
        """A value of each shape of that kind."""
        self.counts: Counter[str] = Counter()
        """How often each shape stands in the first rows."""
        self.missing: set[str] = set()
        self.marks: set[str] = set()
        self.dates = DateEvidence()
        self.dotted: set[str] | None = set()
        """Every value, as long as they may be the numbers of a list: 1.1, 1.2, 2."""
        self.as_text: Conversion | None = None
        """Set by the first value that rules out every other type."""
        self._codes_are_numbers = codes_are_numbers

    def observe(self, values: pa.StringArray, first: list[str] | None = None) -> None:
        """`first` has the shapes of a column's first batch, if the caller has them already."""
        if self.as_text:
            return
        shapes = None
        if first is None or len(first) > _ROWS_COUNTED:
            shapes, is_counted = shapes_of(values), self.counts.total() < _ROWS_COUNTED
            first = shapes[:_ROWS_COUNTED].to_pylist() if is_counted else []
        for shape, position in self._new_shapes(first, shapes):
            if not self._fits(shape, values, position):
                self.as_text = self._why_text(values, first)
                return
        self.counts.update(filter(None, first))
        if self.kind == "date":
            self.dates.observe(values, ignored=self.missing | self.marks)
        elif self.kind == "number":
            self._observe_dotted(values)

    def _new_shapes(
        self, first: list[str], shapes: pa.StringArray | None
    ) -> Iterator[tuple[str, int]]:
        """Each shape and its position. A word in the `first` rows saves scanning the rest."""
        for shape in dict.fromkeys(first):
            if shape not in self.examples:
                yield shape, first.index(shape)
        if shapes is None or len(shapes) == len(first):
            return
        for shape in pc.unique(shapes).to_pylist():
            if shape not in self.examples and shape not in self.missing:
                yield shape, pc.index(shapes, shape).as_py()

    def _kind_of(self, shape: str) -> CellKind:
        kind = kind_of(shape)
        return "number" if kind == "code" and self._codes_are_numbers else kind

    def _fits(self, shape: str, values: pa.StringArray, position: int) -> bool:
        self.has_values |= bool(shape)
        kind = self._kind_of(shape)
        if kind in ("missing", "mark"):
            (self.marks if kind == "mark" else self.missing).add(shape)
        elif kind in ("text", "code") or self.kind not in (kind, "missing"):
            return False
        else:
            self.kind = kind
            self.examples[shape] = values[position].as_py()
            if not _DOTTED.fullmatch(shape):
                self.dotted = None
        return True

    def _observe_dotted(self, values: pa.StringArray) -> None:
        if self.dotted is not None and any("." in shape for shape in self.examples):
            distinct = pc.unique(values)
            is_short = len(distinct) + len(self.dotted) <= _MAX_DOTTED
            blanks = self.marks | self.missing
            self.dotted = self.dotted.union(distinct.to_pylist()) - blanks if is_short else None

    def _why_text(self, values: pa.StringArray, first: list[str]) -> Conversion:
        """Plain words need no reason. A column that is partly numbers or dates gets one."""
        first = list(dict.fromkeys(first))[:_SHAPES_WORTH_A_REASON]
        if not {self.kind, *map(kind_of, first)} & {"number", "date", "code"}:
            may_be_flagged = any(map(FLAGGED.fullmatch, first))
            return (may_be_flagged and self._as_flagged(values)) or Conversion(ColumnType.TEXT)
        shapes = shapes_of(values)
        found, counts = (a.to_pylist() for a in pc.value_counts(shapes)[:_SHAPES_WEIGHED].flatten())
        weights = Counter({self.kind: self.counts.total()})
        for shape, count in zip(found, counts, strict=True):
            weights[self._kind_of(shape)] += count
        expected: CellKind = max(("number", "date"), key=lambda k: (weights[k], k == self.kind))
        if weights["code"] and not weights["date"]:
            code = next(shape for shape in found if kind_of(shape) == "code")
            value = values[pc.index(shapes, code).as_py()].as_py()
            return stays_text(NoteKind.CODE, value, notation="code")
        fitting = [s for s in found if self._kind_of(s) in (expected, "missing", "mark")]
        of_that_kind = pa.array([s for s in found if kind_of(s) == expected], pa.string())
        is_odd = pc.invert(pc.is_in(shapes, pa.array(fitting, pa.string())))
        odd = pc.unique(values.filter(is_odd))
        if not len(odd):
            return stays_text(NoteKind.MIXED, expected, next(iter(self.examples.values())))
        if expected == "number" and (flagged := self._as_flagged(odd)):
            return flagged
        if expected == "number" and any(
            map(_LETTERED_CODE.fullmatch, odd[:_MAX_QUOTED].to_pylist())
        ):
            return stays_text(NoteKind.MIXED, expected, odd[0].as_py())
        # Among years, `Total` or `Change` is one more label, and no missing value.
        sample = [
            *self.examples.values(),
            *values.filter(pc.is_in(shapes, of_that_kind))[:_MAX_QUOTED].to_pylist(),
        ]
        are_years = all(map(_YEAR.fullmatch, sample))
        if are_years or len(odd) > _MAX_QUOTED or 2 * weights[expected] < pc.sum(is_odd).as_py():
            return stays_text(NoteKind.MIXED, expected, odd[0].as_py())
        kind = NoteKind.NOT_A_NUMBER if expected == "number" else NoteKind.NOT_A_DATE
        return stays_text(kind, *odd.to_pylist())

    def _as_flagged(self, values: pa.StringArray) -> Conversion | None:
        """The doubt about a column whose odd values are all numbers with a flag or a unit."""
        sample = [value for value in values[:_SHAPES_WEIGHED].to_pylist() if value]
        if not (sample and all(map(FLAGGED.fullmatch, sample))):
            return None
        bare = shapes_of(without_flags(pa.array(sample, pa.string()))).to_pylist()
        is_flagged = {"number", "mark"} >= set(map(kind_of, bare))
        return (
            stays_text(NoteKind.FLAGGED_NUMBERS, sample[0], bare_number=False)
            if is_flagged
            else None
        )
