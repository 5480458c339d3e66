"""Collects a table's values as text, whatever their source, and types them when all are in."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from source_files.errors import LimitError, SourceError
from source_files.tables.advice import Advisor
from source_files.tables.arrays import EMPTY, bytes_of, is_plain_ascii, size_of, without
from source_files.tables.column_names import column_names
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import (
    MAX_CELLS_PER_BYTE,
    MAX_COLUMNS,
    SPARSENESS_APPLIES_ABOVE_CELLS,
    Dialect,
    ReadOptions,
)
from source_files.tables.spool import Spool
from source_files.tables.table import Reason, SetAside, SourceColumn, SourceTable
from source_files.tables.typing.column_types import TextColumn, decide_types
from source_files.tables.typing.conversion import Conversion
from source_files.tables.typing.evidence import ColumnEvidence, shapes_of

TextBatch = list[pa.StringArray]

_ITEM_OVERHEAD_BYTES = 100
_OFFSET_BYTES = 4
_SMALL_CELLS = 10_000
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")
_NOTES_ON_DAMAGE = {Reason.TOO_LONG: NoteKind.LONG_ROWS, Reason.OPEN_QUOTE: NoteKind.OPEN_QUOTES}


class TableBuilder:
    """`place` names the table in messages. Its part is `options.part`."""

    def __init__(self, place: str, options: ReadOptions) -> None:
        self.place = place
        self.options = options
        self.row_count = 0
        self.fractions: set[int] = set()
        """The columns with decimals that were stored as numbers, whose point is in no doubt."""
        self.nested: set[int] = set()
        """The columns that hold JSON."""
        self.detected: dict[str, Any] = {}
        """The reading options that were worked out from the file."""
        self._size = 0
        self._evidence: list[ColumnEvidence] = []
        self._batches: Spool[TextBatch] = Spool(options.scratch)
        self._lines: Spool[Sequence[int]] = Spool(options.scratch)
        self._set_aside: Spool[SetAside] = Spool(options.scratch)
        self._first_set_aside: dict[Reason, SetAside] = {}
        self._reasons: Counter[Reason] = Counter()
        self._years: set[int] = set()
        self._notes: dict[object, Note] = {}

    def for_part(self, place: str, options: ReadOptions) -> "TableBuilder":
        """The builder of a further table in the same grid."""
        builder = TableBuilder(place, options)
        builder.fractions, builder.detected = self.fractions, dict(self.detected)
        return builder

    def note(self, note: Note) -> None:
        """Of the notes of one kind on rows, the first will do."""
        self._notes.setdefault(note.kind if note.line and not note.column else note, note)

    def set_aside(self, row: SetAside) -> None:
        row = row._replace(cells=list(map(_without_nul, row.cells)))
        self._set_aside.append(row, sum(map(len, row.cells)) + _ITEM_OVERHEAD_BYTES)
        self._first_set_aside.setdefault(row.kind, row)
        self._reasons[row.kind] += 1
        if row.kind is Reason.TITLE:
            self._years |= _years_in(row.cells)

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise LimitError(f"{self.place}: has more than {MAX_COLUMNS:,} columns")

    def add_columns(self, columns: Iterable[Sequence[str]]) -> None:
        lists = list(columns)
        if self.row_count or self.options.missing_values or sum(map(len, lists)) > _SMALL_CELLS:
            self.add([self.tidy(pa.array(column, pa.string())) for column in lists])
            return
        # A small table pays mostly for each call to Arrow, so its columns share the first ones.
        cells = self._trimmed(pa.array(list(chain.from_iterable(lists)), pa.string()))
        shapes, rows = shapes_of(cells).to_pylist(), len(lists[0])
        starts = [number * rows for number in range(len(lists))]
        batch = [pa.concat_arrays([cells.slice(start, rows)]) for start in starts]
        self.add(batch, [shapes[start : start + rows] for start in starts])

    def tidy(self, values: pa.StringArray) -> pa.StringArray:
        """The values without NUL characters, and without white space around them."""
        return values if is_plain_ascii(values) else self._trimmed(values)

    def _trimmed(self, values: pa.StringArray) -> pa.StringArray:
        if b"\0" in bytes_of(values):
            values = pc.replace_substring(values, "\0", "")
            self.note(NoteKind.NUL_REMOVED.of())
        trimmed = pc.utf8_trim_whitespace(values)
        if size_of(trimmed) != size_of(values):
            self.note(NoteKind.PADDING_REMOVED.of())
        return trimmed

    def add(self, batch: TextBatch, shapes: Sequence[list[str]] = ()) -> None:
        """Take tidy values. A batch may have more columns than those before it."""
        if markers := self.options.missing_values:
            batch = [without(markers, values) for values in batch]
        self._evidence += (ColumnEvidence() for _ in range(len(batch) - len(self._evidence)))
        for index, values in enumerate(batch):
            self._evidence[index].observe(values, shapes[index] if shapes else None)
        size, rows = sum(map(size_of, batch)), len(batch[0])
        self._batches.append(batch, size + _OFFSET_BYTES * rows * len(batch))
        self.row_count += rows
        self._size += size
        allowed = max(SPARSENESS_APPLIES_ABOVE_CELLS, MAX_CELLS_PER_BYTE * self._size)
        if self.row_count * len(batch) > allowed:
            raise LimitError(
                f"{self.place}: is too sparse for a table: its {len(batch):,} columns have "
                f"over {MAX_CELLS_PER_BYTE} cells for each byte of their values"
            )

    def add_lines(self, lines: Sequence[int]) -> None:
        """Take the lines of the batch that was just added, for warnings to name."""
        self._lines.append(lines, 0 if isinstance(lines, range) else 8 * len(lines))

    def add_runs(self, index: int, starts: Sequence[int], labels: Sequence[str]) -> None:
        """Add a last column, in which each label stands from its start until the next one's."""
        batches, self._batches = self._batches, Spool(self.options.scratch)
        self._evidence, self.row_count, self._size = [], 0, 0
        values = pa.array(labels, pa.string())
        for batch in batches:
            rows = np.arange(self.row_count, self.row_count + len(batch[0]))
            column = values.take(np.searchsorted(starts, rows, "right") - 1)
            self.add([*(_column_of(batch, n) for n in range(index)), column])

    def finish(self, headers: Sequence[str], margin: int | None = None) -> SourceTable:
        """`margin` is where the file's rows end, if columns were added after that."""
        self._evidence += (ColumnEvidence() for _ in range(len(headers) - len(self._evidence)))
        kept = self._without_margins(headers, margin or len(headers))
        stated = self.options.field_names
        if len(stated) > len(kept):
            raise SourceError(
                f"{self.place}: has {len(kept)} columns, and {len(stated)} field_names"
            )
        headers = [*stated, *(_without_nul(headers[index]) for index in kept[len(stated) :])]
        texts, notes = self._named(kept, headers)
        years = self._years | _years_in(headers)
        conversions = decide_types(texts, self.options, years, self.place)
        columns = []
        for text, conversion in zip(texts, conversions, strict=True):
            columns.append(
                SourceColumn(text.name, text.header, conversion.type, conversion.notation)
            )
            notes += [note._replace(column=text.name) for note in conversion.notes]
        patterns = (*self.options.field_types, *self.options.columns)
        if unknown := [p for p in patterns if not any(text.matches(p) for text in texts)]:
            notes.append(NoteKind.NO_SUCH_COLUMN.of(*unknown))
        batches = partial(_respelled, self._batches, dict(zip(kept, conversions, strict=True)))
        notes = [*self._notes_on_rows(), *self._notes.values(), *notes]
        part = _without_nul(self.options.part)
        dialect = Dialect(**self.options.stated() | self.detected)
        table = SourceTable(part, columns, self.row_count, notes, self._set_aside, batches, dialect)
        advisor = Advisor(table, self._lines)
        return replace(table, notes=advisor.notes(finds_stray_rows=not self.options.keep_all_rows))

    def _named(self, kept: list[int], headers: list[str]) -> tuple[list[TextColumn], list[Note]]:
        """A stated name takes the header's place, so that it also finds the column in a union."""
        options = self.options
        names, notes = column_names(headers, options)
        former = list(zip(names, headers, strict=True))
        stated = [options.of_column(*each) for each in former]
        if any(each.name for each in stated):
            headers = [each.name or header for each, header in zip(stated, headers, strict=True)]
            names, notes = column_names(headers, options)
        earlier = {c.name: c for c in options.earlier.get(options.part, ()) if options.keeps_types}
        texts = [
            TextColumn(
                names[n],
                headers[n],
                self._evidence[index],
                partial(_values_of, self._batches, index),
                has_native_fractions=index in self.fractions,
                is_nested=index in self.nested,
                earlier=earlier.get(names[n]),
                is_label=n == 0 and len(kept) > 1,
                stated=stated[n],
                former=former[n],
            )
            for n, index in enumerate(kept)
        ]
        return texts, notes

    def _notes_on_rows(self) -> Iterator[Note]:
        for reason, row in self._first_set_aside.items():
            text = " ".join(filter(None, map(str.strip, row.cells)))
            kind = _NOTES_ON_DAMAGE.get(reason, NoteKind.SET_ASIDE)
            note = kind.of(row.reason, text, self._reasons[reason], line=row.line)
            yield note.fixed_by(quote_char="") if kind is NoteKind.OPEN_QUOTES else note

    def _without_margins(self, headers: Sequence[str], end: int) -> list[int]:
        """All columns but those at either edge that have neither a header nor a value."""
        used = [n for n in range(end) if headers[n] or self._evidence[n].has_values] or [0, end - 1]
        named_end = min(end, used[0] + len(self.options.field_names))
        return [*range(used[0], max(used[-1] + 1, named_end)), *range(end, len(headers))]


def _column_of(batch: TextBatch, index: int) -> pa.StringArray:
    return batch[index] if index < len(batch) else pa.repeat(EMPTY, len(batch[0]))


def _values_of(batches: Iterable[TextBatch], index: int) -> Iterator[pa.StringArray]:
    return (_column_of(batch, index) for batch in batches)


def _respelled(
    batches: Iterable[TextBatch], conversions: dict[int, Conversion]
) -> Iterator[TextBatch]:
    for batch in batches:
        yield [each.respell(_column_of(batch, index)) for index, each in conversions.items()]


def _years_in(cells: Sequence[str]) -> set[int]:
    return set(map(int, _YEAR.findall(" ".join(cells))))


def _without_nul(text: str) -> str:
    return text.replace("\0", "")
