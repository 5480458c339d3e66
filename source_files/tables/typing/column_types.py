"""Each column's type. In any doubt it is text, and a note says why.

A column's own values come first. Then come what the user states, the file's other columns and the
earlier version, in that order.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from source_files.errors import SourceError
from source_files.tables.arrays import map_distinct, without
from source_files.tables.notes import NoteKind
from source_files.tables.options import ColumnOptions, Dialect, FieldType, is_column
from source_files.tables.table import ColumnType, SourceColumn
from source_files.tables.typing import numbers
from source_files.tables.typing.conversion import Conversion, Hint, Respell, stays_text
from source_files.tables.typing.dates import by_pattern, from_day_numbers, is_day_number
from source_files.tables.typing.evidence import MARKS_FOR_NIL, MISSING, ColumnEvidence

CODE_NAME = re.compile(r"(^|_)(id|codes?|cod|codigo|clave|key|ref|icd\d*|section|clause|item)(_|$)")

_DATE_NAME = re.compile(r"(^|_)(date|day|fecha|datum)(_|$)")
_YEAR_NAME = re.compile(r"(^|_)(year|ano|anio|annee|anno|jahr|jaar)(_|$)")
_MANY_FIGURES = 8
_COMPACT_DATE = re.compile(r"(19|20)\d{6}")
_BIGINT = re.compile(r"[-+]?\d{1,18}")
_TEXT = Conversion(ColumnType.TEXT)
_NOTATIONS = {"number": (".", ","), "date": ("dmy", "mdy")}
_SETTLED_BY_HINTS = (NoteKind.MARK_IN_DOUBT, NoteKind.ORDER_IN_DOUBT, NoteKind.NO_CENTURY)
_SQL_TYPES = {
    "integer": ColumnType.BIGINT,
    "number": ColumnType.NUMERIC,
    "boolean": ColumnType.BOOLEAN,
    "date": ColumnType.DATE,
    "datetime": ColumnType.TIMESTAMP,
}
_TRUTHS = dict.fromkeys(("1", "t", "y", "yes", "si", "sí", "sim", "oui", "ja"), "true") | (
    dict.fromkeys(("0", "f", "n", "no", "não", "non", "nein"), "false")
)


class TextColumn(NamedTuple):
    """A column as it was read."""

    name: str
    header: str
    evidence: ColumnEvidence
    values: Callable[[], Iterator[pa.StringArray]]
    has_native_fractions: bool
    is_nested: bool
    earlier: SourceColumn | None
    is_label: bool
    """Whether it is the first of several, where a word among numbers names its row."""
    stated: ColumnOptions
    former: tuple[str, str]
    """Its name and its header before the options renamed it."""

    def matches(self, pattern: str) -> bool:
        return is_column(pattern, self.name, self.header) or is_column(pattern, *self.former)

    def through(self, step: Respell, codes_are_numbers: bool = False) -> "TextColumn":
        """The column as it would be if its values had gone through `step`."""
        evidence = ColumnEvidence(codes_are_numbers)
        for values in self.values():
            evidence.observe(step(values))
            if evidence.as_text:
                break
        return self._replace(evidence=evidence, values=lambda: map(step, self.values()))


def decide_types(
    columns: Sequence[TextColumn], dialect: Dialect, years: Collection[int], place: str
) -> list[Conversion]:
    """`years` are those that the table's titles and header name."""
    prepared = [_as_stated_values(column, dialect.zero_values) for column in columns]
    columns = [column for column, _ in prepared]
    figures = sum(c.evidence.counts[shape] for c in columns for shape in c.evidence.examples)
    chooser = _TypeChooser(dialect, place, figures)
    alone = [chooser.inferred(column) for column in columns]
    if any(conversion.doubt in _SETTLED_BY_HINTS for conversion in alone):
        chooser.learn_from(columns, alone, years)
    decided = zip(map(chooser.decided, columns, alone), prepared, strict=True)
    return [each._replace(steps=(*steps, *each.steps)) for each, (_, steps) in decided]


def _as_stated_values(
    column: TextColumn, zeros: tuple[str, ...]
) -> tuple[TextColumn, list[Respell]]:
    """The column with its stated spellings of NULL and of 0 replaced, and the steps that do so."""
    steps: list[Respell] = []
    if column.stated.missing_values:
        steps.append(partial(without, column.stated.missing_values))
        column = column.through(steps[-1])
    if (zeros := zeros + column.stated.zero_values) and column.evidence.kind != "date":
        step = partial(without, zeros, instead=pa.scalar("0"))
        zeroed = column.through(step)
        if zeroed.evidence.kind == "number" and not zeroed.evidence.as_text:
            return zeroed, [*steps, step]
    return column, steps


class _TypeChooser:
    """Types each column by its own values, then those in doubt with hints from the others."""

    def __init__(self, dialect: Dialect, place: str, figures: int) -> None:
        self._dialect, self._place = dialect, place
        self._has_many_figures = figures >= _MANY_FIGURES
        mark = dialect.decimal_char or (
            dialect.group_char and numbers.OTHER_MARK.get(dialect.group_char)
        )
        self._stated = {"number": mark, "date": dialect.date_order}
        self._in_file: set[str] = set()
        self._in_earlier: set[str] = set()
        self._years: set[int] = set()
        self._has_learned = False

    def learn_from(
        self, columns: Sequence[TextColumn], alone: Sequence[Conversion], years: Collection[int]
    ) -> None:
        """Take what each column showed by itself, as a hint for the others."""
        self._has_learned = True
        self._years.update(years)
        for column, conversion in zip(columns, alone, strict=True):
            self._years |= column.evidence.dates.years
            if _YEAR_NAME.search(column.name) and set(column.evidence.examples) == {"9999"}:
                self._years.update(int(year) for year in _texts(column) if year.isdecimal())
            self._in_earlier.add(column.earlier.notation if column.earlier else "")
            if not numbers.are_coordinates(column.evidence.examples) or conversion.notation != ".":
                self._in_file.add(conversion.notation)

    def decided(self, column: TextColumn, alone: Conversion) -> Conversion:
        types = self._dialect.field_types
        for pattern in (column.name, *filter(column.matches, types)):
            if pattern in types:
                return self._as_stated(column, types[pattern])
        conversion = self.inferred(column) if alone.doubt in _SETTLED_BY_HINTS else alone
        if conversion.type is ColumnType.BIGINT and _DATE_NAME.search(column.name):
            examples = list(column.evidence.examples.values())
            if all(map(is_day_number, examples)):
                note = NoteKind.DAY_NUMBERS.of(examples[0])
                conversion = conversion.noting(note.fixed_by(field_types={column.name: "date"}))
            conversion = self._as_compact_dates(column) or conversion
        if column.is_label and conversion.doubt is NoteKind.NOT_A_NUMBER:
            return stays_text(NoteKind.MIXED, "number", conversion.notes[0].values[0])
        return _like_earlier(column, conversion)

    def _as_compact_dates(self, column: TextColumn) -> Conversion | None:
        """20240131 is a date if all the values are, unless the column has landed as numbers."""
        was_number = column.earlier and column.earlier.type is ColumnType.BIGINT
        if was_number or CODE_NAME.search(column.name):
            return None
        if not all(map(_COMPACT_DATE.fullmatch, column.evidence.examples.values())):
            return None
        step = partial(by_pattern, "%Y%m%d")
        found = self._plain(column.through(step), None)
        note = NoteKind.READ_AS.of("dates", "its name")
        return found.after(step, note) if found.type is ColumnType.DATE else None

    def inferred(self, column: TextColumn, stated: FieldType | None = None) -> Conversion:
        if column.is_nested:
            return Conversion(ColumnType.JSONB)
        if stated not in ("integer", "number") and (dates := self._by_date_format(column, stated)):
            return dates
        conversion = self._plain(column, stated)
        is_number = conversion.doubt or stated in ("integer", "number")
        if self._dialect.bare_number or not is_number or conversion.type is not ColumnType.TEXT:
            return conversion
        return self._without_flags(column, conversion, stated)

    def _by_date_format(self, column: TextColumn, stated: FieldType | None) -> Conversion | None:
        if not self._dialect.date_format:
            return None
        step = partial(by_pattern, self._dialect.date_format)
        examples = pa.array([*column.evidence.examples.values()], pa.string())
        if column.evidence.kind == "number" and step(examples) == examples:
            return None  # None of them fits, which spares a pass over the column.
        dated = column.through(step)
        if dated.evidence.kind == "date" and not (found := self._plain(dated, stated)).doubt:
            return found.after(step)
        return None

    def _without_flags(
        self, column: TextColumn, doubt: Conversion, stated: FieldType | None
    ) -> Conversion:
        step = numbers.without_flags
        if doubt.doubt is NoteKind.BRACKETS_IN_DOUBT:
            step = numbers.without_brackets
        elif not stated and doubt.doubt not in (NoteKind.FLAGGED_NUMBERS, NoteKind.MIXED_UNITS):
            return doubt
        bare = self._plain(column.through(step, bool(stated)), stated)
        if bare.type is ColumnType.TEXT:
            return bare if bare.doubt else doubt
        return bare.after(step, *(NoteKind.FLAGS_DROPPED.of(n.values[-1]) for n in doubt.notes))

    def _plain(self, column: TextColumn, stated: FieldType | None) -> Conversion:
        evidence = column.evidence
        if evidence.as_text or evidence.kind == "missing":
            return evidence.as_text or _TEXT
        if evidence.kind == "date":
            hint = self._hint(column, "date")
            conversion = evidence.dates.conversion(evidence.examples, hint, self._years)
        elif evidence.kind == "boolean":
            conversion = Conversion(ColumnType.BOOLEAN)
        elif not stated and (code := _dotted_code(column)):
            types = {column.name: "number"}
            return stays_text(NoteKind.DOTTED_CODES, code, notation="code", field_types=types)
        else:
            figures = numbers.NumberColumn(evidence.examples, evidence.counts)
            if not stated and (doubt := figures.doubt(bool(self._dialect.group_char))):
                return doubt
            hint = self._hint(column, "number", stated)
            conversion = figures.conversion(hint, column.has_native_fractions)
        return conversion if conversion.doubt else self._with_nulls(column, conversion, stated)

    def _hint(self, column: TextColumn, kind: str, stated: FieldType | None = None) -> Hint | None:
        """A decimal mark or a date order, from the first source that shows exactly one."""
        if notation := self._stated[kind]:
            return Hint(notation)
        if stated == "integer":
            return Hint(_mark_if_whole(column.evidence))
        if not self._has_learned:
            return None
        in_column = {column.earlier.notation} if column.earlier else set()
        was_whole = column.earlier and column.earlier.type is ColumnType.BIGINT
        for seen, source in (
            (self._in_file, "the file's other columns"),
            (in_column, "the earlier version"),
            (self._in_earlier, "the earlier version"),
            ({_mark_if_whole(column.evidence)} if was_whole else set(), "the earlier version"),
        ):
            if len(notations := seen.intersection(_NOTATIONS[kind])) == 1:
                return Hint(notations.pop(), source)
        return None

    def _with_nulls(
        self, column: TextColumn, conversion: Conversion, stated: FieldType | None
    ) -> Conversion:
        evidence, marks = column.evidence, sorted(column.evidence.marks)
        if marks and not self._marks_mean_null(column, stated):
            kind = NoteKind.NOT_A_DATE if evidence.kind == "date" else NoteKind.NOT_A_NUMBER
            return stays_text(kind, *marks)
        if not (markers := sorted(evidence.missing - {""}) + marks):
            return conversion
        # Where zero is written as 0, a dash means something else.
        has_zero = any(not re.search("[1-9]", value) for value in evidence.examples.values())
        may_hide_zero = evidence.kind == "number" and not has_zero
        nil = [mark for mark in marks if may_hide_zero and mark.lower() in MARKS_FOR_NIL]
        notes = [NoteKind.NULL_OR_ZERO.of(*nil).fixed_by(zero_values=tuple(nil))] if nil else []
        if others := [marker for marker in markers if marker not in nil]:
            notes.append(NoteKind.NULL_MARKERS.of(*others))
        return conversion.after(partial(without, markers), *notes)

    def _marks_mean_null(self, column: TextColumn, stated: FieldType | None) -> bool:
        """Among figures, `X` means "withheld". Beside short codes or letters, it is a code."""
        if self._dialect.missing_values == ():
            return False
        if stated or (column.earlier and column.earlier.type is not ColumnType.TEXT):
            return True
        is_number_label = column.is_label and column.evidence.kind == "number"
        if is_number_label and any(len(m) > 4 and m[0].isalpha() for m in column.evidence.marks):
            return False  # `Unknown` among ages
        are_short = all(re.fullmatch(r"\d\d?", shape) for shape in column.evidence.examples)
        letters = {m.lower() for m in column.evidence.marks if len(m) == 1 and m.isalpha()}
        has_many = self._has_many_figures or column.evidence.counts.total() > _MANY_FIGURES
        return has_many and len(letters) <= (0 if are_short else 1)

    def _as_stated(self, column: TextColumn, stated: FieldType) -> Conversion:
        if stated == "string":
            return _TEXT
        if stated == "object":
            self._require(column, stated, filterfalse(_is_json, _texts(column)))
            return Conversion(ColumnType.JSONB)
        step = _BEFORE_TYPING.get(stated, _unchanged)
        column = column._replace(is_nested=False).through(step, codes_are_numbers=True)
        wanted = _SQL_TYPES[stated]
        if column.evidence.kind == "missing" and not column.evidence.as_text:
            return self._with_nulls(column, Conversion(wanted), stated)
        found = self.inferred(column, stated).after(step)
        if found.doubt:
            cause = found.notes[0]._replace(column=column.name)
            raise SourceError(f"{self._place}: field_types says {stated}, but {cause}")
        if (found.type, wanted) == (ColumnType.NUMERIC, ColumnType.BIGINT):
            found = found._replace(type=wanted, steps=(*found.steps, _without_zero_fraction))
            values = _texts(column, found.respell)
            self._require(column, stated, filterfalse(_BIGINT.fullmatch, values))
        if found.type is ColumnType.TIMESTAMPTZ and stated == "datetime":
            return found
        if found.type is not wanted and _WIDER.get(found.type) is not wanted:
            self._require(column, stated, (v for v in _texts(column) if v not in MISSING))
        return found._replace(type=wanted, notation="")

    def _require(self, column: TextColumn, stated: FieldType, misfits: Iterable[str]) -> None:
        if (value := next(iter(misfits), None)) is not None:
            raise SourceError(
                f"{self._place}: field_types says {stated}, but column {column.name} "
                f"holds {value[:100]!r}"
            )


def _like_earlier(column: TextColumn, conversion: Conversion) -> Conversion:
    """A column keeps its type while its values allow it, so that queries of it keep working."""
    if (earlier := column.earlier) is None or conversion.doubt:
        return conversion
    if not column.evidence.has_values:
        return Conversion(earlier.type, notation=earlier.notation)
    if earlier.notation == "code" and column.evidence.kind == "number":
        note = NoteKind.READ_AS.of("codes", "the earlier version")
        return _TEXT._replace(notes=(note,), notation="code")
    if _WIDER.get(conversion.type) is earlier.type:
        conversion = conversion._replace(type=earlier.type)
    return conversion._replace(notation=conversion.notation or earlier.notation)


def _dotted_code(column: TextColumn) -> str | None:
    values = None if column.has_native_fractions else column.evidence.dotted
    return numbers.dotted_code(values, bool(CODE_NAME.search(column.name))) if values else None


def _mark_if_whole(evidence: ColumnEvidence) -> str:
    """The decimal mark under which 1.613 or 1,613 is a whole number."""
    return "," if any("." in shape for shape in evidence.examples) else "."


def _unchanged(values: pa.StringArray) -> pa.StringArray:
    return values


def _texts(column: TextColumn, step: Respell = _unchanged) -> Iterator[str]:
    for values in column.values():
        yield from filter(None, pc.unique(step(values)).to_pylist())


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return "\\u0000" not in text


_without_zero_fraction = partial(
    pc.replace_substring_regex, pattern=r"(\d)\.0+$", replacement=r"\1"
)
_MIDNIGHT = r"[T ](00:00(:00(\.0+)?)?|12:00(:00)? AM)$"
_WIDER = {ColumnType.BIGINT: ColumnType.NUMERIC, ColumnType.DATE: ColumnType.TIMESTAMP}
_BEFORE_TYPING: dict[str, Respell] = {
    "boolean": partial(map_distinct, function=lambda text: _TRUTHS.get(text.lower(), text)),
    "date": lambda values: from_day_numbers(pc.replace_substring_regex(values, _MIDNIGHT, "")),
}
