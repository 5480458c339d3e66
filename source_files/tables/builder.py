"""Collects a table's values as text, whatever their source, and types them when all are in."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from source_files.errors import LimitError
from source_files.tables.arrays import blanks, bytes_of, is_plain_ascii, size_of
from source_files.tables.column_names import SURPLUS_COLUMN, column_names
from source_files.tables.limits import (
    MAX_CELLS_PER_BYTE,
    MAX_COLUMNS,
    SPARSENESS_APPLIES_ABOVE_CELLS,
)
from source_files.tables.spool import Spool
from source_files.tables.surplus import as_objects, columns_that_fit
from source_files.tables.table import Column, ColumnType, ReadOptions, Row, SetAside, Table
from source_files.tables.typing.column_types import ColumnEvidence
from source_files.tables.typing.conversion import Conversion

Batch = list[pa.StringArray]

NUL_NOTE = "NUL characters, which Postgres cannot store, were removed"
_PADDING_NOTE = "white space around values was removed"
_ITEM_OVERHEAD_BYTES = 100
_OFFSET_BYTES = 4


class TableBuilder:
    def __init__(self, place: str, options: ReadOptions) -> None:
        self.place = place
        self.row_count = 0
        self._size = 0
        self._options = options
        self._evidence: list[ColumnEvidence] = []
        self._batches: Spool[Batch] = Spool(options.scratch)
        self._set_aside: Spool[SetAside] = Spool(options.scratch)
        self._notes: dict[str, None] = {}

    def note(self, text: str) -> None:
        self._notes[_storable(text)] = None

    def set_aside(self, row: Row, reason: str) -> None:
        cells = list(map(_storable, row.cells))
        size = sum(map(len, cells)) + _ITEM_OVERHEAD_BYTES
        self._set_aside.append(SetAside(row.line, reason, cells), size)

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise LimitError(f"{self.place}: has more than {MAX_COLUMNS:,} columns")

    def add_columns(self, columns: Iterable[Sequence[str]]) -> None:
        self.add([self.tidy(pa.array(column, pa.string())) for column in columns])

    def tidy(self, values: pa.StringArray) -> pa.StringArray:
        if is_plain_ascii(values):
            return values
        if b"\0" in bytes_of(values):
            values = pc.replace_substring(values, "\0", "")
            self.note(NUL_NOTE)
        trimmed = pc.utf8_trim_whitespace(values)
        if size_of(trimmed) != size_of(values):
            self.note(_PADDING_NOTE)
        return trimmed

    def add(self, batch: Batch) -> None:
        """Take tidy values. A batch may have more columns than those before it."""
        self._evidence += (ColumnEvidence() for _ in range(len(batch) - len(self._evidence)))
        for evidence, values in zip(self._evidence, batch, strict=False):
            evidence.observe(values)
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

    def finish(
        self,
        part: str,
        headers: Sequence[str],
        native_fractions: Collection[int] = (),
        nested: Collection[int] = (),
    ) -> Table:
        """`native_fractions` and `nested` are the columns that held real numbers, and JSON."""
        self._evidence += (ColumnEvidence() for _ in range(len(headers) - len(self._evidence)))
        kept = self._without_margins(headers)
        headers = [_storable(headers[index]) for index in kept]
        names = column_names(headers)
        conversions = [
            self._conversion(index, name, index in native_fractions, index in nested)
            for index, name in zip(kept, names, strict=True)
        ]
        columns = list(map(Column, names, headers, [conversion.type for conversion in conversions]))
        batches = partial(_respelled, self._batches, dict(zip(kept, conversions, strict=True)))
        for name, conversion in zip(names, conversions, strict=True):
            if conversion.note:
                self.note(f"column {name} {conversion.note}")
        fitting = columns_that_fit([column.type for column in columns], batches())
        if fitting < len(columns):
            self.note(f"{len(columns) - fitting:,} columns that do not fit are in {SURPLUS_COLUMN}")
            original = {column.name: column.header for column in columns[fitting:]}
            columns[fitting:] = [Column(SURPLUS_COLUMN, repr(original), ColumnType.JSONB)]
            batches = partial(batches, surplus=names[fitting:])
        notes = list(self._notes)
        return Table(_storable(part), columns, self.row_count, notes, self._set_aside, batches)

    def _conversion(
        self, index: int, name: str, has_fractions: bool, is_nested: bool
    ) -> Conversion:
        if name in self._options.text_columns:
            return Conversion(ColumnType.TEXT)
        if is_nested:
            return Conversion(ColumnType.JSONB)
        return self._evidence[index].conversion(self._options.date_order, has_fractions)

    def _without_margins(self, headers: Sequence[str]) -> range:
        """All columns but those at either edge that have neither a header nor a value."""
        used = [n for n, header in enumerate(headers) if header or self._evidence[n].has_values]
        return range(used[0], used[-1] + 1) if used else range(len(headers))


def _respelled(
    batches: Iterable[Batch], conversions: dict[int, Conversion], surplus: Sequence[str] = ()
) -> Iterator[Batch]:
    for batch in batches:
        columns = []
        for index, conversion in conversions.items():
            values = batch[index] if index < len(batch) else blanks(len(batch[0]))
            columns.append(conversion.respell(values) if conversion.respell else values)
        if surplus:
            columns[-len(surplus) :] = [as_objects(surplus, columns[-len(surplus) :])]
        yield columns


def _storable(text: str) -> str:
    return text.replace("\0", "")
