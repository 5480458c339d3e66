"""The cells of some CSV rows, as Arrow columns under the names of the `stated_*` tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hospital_lakehouse.models.findings import Inspection
from hospital_lakehouse.readers.batches import (
    Flags,
    Numbers,
    end_to_end,
    is_filled,
    no_text,
    sparse_text,
    split_modifiers,
    tidy,
)
from hospital_lakehouse.readers.csv.header import NOTES, RATE_COLUMNS, HeaderRow, PayerBlock
from hospital_lakehouse.readers.csv.rows import RowParser
from hospital_lakehouse.readers.fillers import AMOUNTS, without_fillers

CHARGES = ("standard_charge_dollar", "standard_charge_percentage", "standard_charge_algorithm")
ALLOWED_AMOUNTS = ("median_amount", "percentile_10", "percentile_90", "estimated_amount")
_SLICES = 16
# What the macro `as_number` reads, but for negative numbers.
_UNSIGNED_NUMBER = r"(\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d*)?)"


class Stacked(NamedTuple):
    """Repeated sets of columns as one set, in the order of rows and then of columns."""

    columns: dict[str, pa.Array]
    row: Numbers
    block: Numbers


class Cells:
    def __init__(
        self,
        texts: pa.LargeBinaryArray,
        positions: Numbers,
        header: HeaderRow,
        parser: RowParser,
        inspection: Inspection,
        wanted: Collection[int],
    ) -> None:
        """`positions` are the rows' numbers, and `wanted` the indexes of the columns to keep."""
        self.positions = positions
        self.malformed = self._nulls = no_text(len(positions))
        self.odd_length = self._nulls
        """Marks a row that is too long but may be sound. With any other fault, it has shifted."""
        self._header = header
        self._inspection = inspection
        self._parser = parser
        self._wanted = wanted
        self._too_long: dict[int, str] = {}
        self._odd_length: dict[int, str] = {}
        self._columns = self._regular(texts) or self._in_slices(texts)

    def named(self, names: Iterable[str], rows: Numbers | None = None) -> dict[str, pa.Array]:
        """These columns, trimmed, of all rows or of the chosen ones. Modifiers come as lists."""
        columns = {name: self._column(self._header.columns, name) for name in names}
        chosen = {n: tidy(c if rows is None else _at(c, rows)) for n, c in columns.items()}
        if "modifier_codes" in chosen:
            cells = chosen["modifier_codes"].dictionary_encode()
            lists = [split_modifiers(cell) or None for cell in cells.dictionary.to_pylist()]
            chosen["modifier_codes"] = pa.array(lists, pa.list_(pa.string())).take(cells.indices)
        positions = self.positions if rows is None else self.positions[rows]
        chosen = self._without_fillers(chosen, positions)
        self._note_formatted(chosen, positions)
        return chosen

    def codes(self, rows: Flags) -> Stacked:
        pairs = list(self._header.codes.values()) or [{}]
        stacked = self._stack(pairs, ("code", "code_type"), ("code", "code_type"), rows)
        has_code = is_filled(stacked.columns["code"])
        self._note("code_missing", self.positions[stacked.row[~has_code]])
        return _kept(stacked, has_code)

    def code_keys(self, rows: Numbers) -> pa.Array:
        """One text for all of a row's codes, whichever columns they stand in; or NULL."""
        parts = [no_text(len(rows)).fill_null("")]
        for pair in self._header.codes.values():
            code, kind = (tidy(_at(self._column(pair, n), rows)) for n in ("code", "code_type"))
            if code.null_count < len(code):
                kind = pc.ascii_upper(kind).fill_null("")
                parts.append(pc.binary_join_element_wise(code, kind, "", "\x01").fill_null(""))
        return tidy(pc.binary_join_element_wise(*parts, ""))

    def runs(self) -> tuple[Numbers, Numbers]:
        """The first row of each run of equal rows, and each row's run.

        A tall file repeats an item's cells for each payer, and one look at them is enough. Where
        most rows differ from the one before, it is quicker to look at them all.
        """
        every_row = np.arange(len(self.positions))
        differs = every_row == 0
        for column in self._columns.values():
            if column.null_count < len(column):
                unequal = pc.not_equal(column[1:], column[:-1]).fill_null(False)
                differs[1:] |= unequal.to_numpy(zero_copy_only=False) | np.diff(is_filled(column))
            if differs.mean() > 0.5:
                return every_row, every_row
        return every_row[differs], np.cumsum(differs) - 1

    def rates(self, evidence: Sequence[str]) -> Stacked:
        """One rate for each payer block that names a payer, or fills one of the `evidence`."""
        blocks = self._header.blocks or [PayerBlock([])]
        columns = [block.columns for block in blocks]
        stacked = self._stack(columns, RATE_COLUMNS.values(), (*evidence, "payer_name"), np.True_)
        rates = stacked.columns
        if self._header.is_wide:
            payers = ["".join(block.names[:1]) for block in blocks]
            plans = ["|".join(filter(None, block.names[1:])) for block in blocks]
            for name, texts in (("payer_name", payers), ("plan_name", plans)):
                rates[name] = _either(tidy(pa.array(texts)).take(stacked.block), rates[name])
        else:
            # A tall row has one column for notes, and beside a payer they are that rate's.
            own = rates["additional_payer_notes"]
            [general] = self.named([NOTES], stacked.row).values()
            both = pc.binary_join_element_wise(own, general, " | ")
            rates["additional_payer_notes"] = _either(both, _either(own, general))
        self._note_formatted(rates, self.positions[stacked.row])
        return stacked

    def _stack(
        self,
        blocks: Sequence[Mapping[str, int]],
        names: Iterable[str],
        evidence: Sequence[str],
        rows: Flags | np.bool_,
    ) -> Stacked:
        """One entry for each block, in each of the `rows`, that fills one of the `evidence`."""
        length = len(self.positions)

        def one_column(name: str) -> pa.Array | None:
            columns = [self._column(block, name) for block in blocks]
            is_empty = all(column.null_count == length for column in columns)
            if is_empty:
                return None
            return columns[0] if len(columns) == 1 else pa.concat_arrays(columns)

        joined = {name: one_column(name) for name in names}
        filled = _any_filled((joined[name] for name in evidence), len(blocks) * length)
        row, block = np.nonzero((filled.reshape(len(blocks), length) & rows).T)
        places = pa.array(block * length + row)
        columns = {
            name: no_text(len(row)) if column is None else tidy(column.take(places))
            for name, column in joined.items()
        }
        columns = self._without_fillers(columns, self.positions[row])
        # Cells are trimmed only once stacked, and some then turn out to have held nothing.
        return _kept(
            Stacked(columns, row, block), _any_filled(map(columns.get, evidence), len(row))
        )

    def _column(self, columns: Mapping[str, int], name: str) -> pa.Array:
        return self._columns.get(columns.get(name, -1), self._nulls)

    def _regular(self, texts: pa.LargeBinaryArray) -> dict[int, pa.Array] | None:
        text = end_to_end(texts)
        return self._parser.columns(text, len(texts), self._header.width, self._wanted)

    def _in_slices(self, texts: pa.LargeBinaryArray) -> dict[int, pa.Array]:
        """Parse in slices, so that only those with a row of odd length go through Python."""
        step = len(texts) // _SLICES + 1
        slices = [
            self._regular(some := texts[first : first + step]) or self._fitted(some, first)
            for first in range(0, len(texts) or 1, step)
        ]
        self.malformed = sparse_text(self._too_long, len(texts))
        self.odd_length = sparse_text(self._odd_length, len(texts))
        return {i: pa.concat_arrays([columns[i] for columns in slices]) for i in self._wanted}

    def _fitted(self, texts: pa.LargeBinaryArray, first: int) -> dict[int, pa.Array]:
        """Fill short rows. A long one is read if its surplus is blank, or the rest of its notes."""
        rows, separator = self._parser.cells_of_rows(end_to_end(texts)), self._parser.separator
        width = self._header.width
        ends_in_notes = self._header.columns.get(NOTES) == width - 1
        odd = [row for row, cells in enumerate(rows) if len(cells) != width]
        self._note("row_length_differs", self.positions[first:][odd])
        tail_start = width - 1 if ends_in_notes else width
        for row in (row for row in odd if len(rows[row]) > width):
            cells = rows[row]
            tail = separator.join(cells[tail_start:]).rstrip(separator + " ")
            reason = f"the row has {len(cells)} cells, and the header has {width}"
            if len(cells) > self._header.usual_row_width:
                self._odd_length[first + row] = reason
            if tail and ends_in_notes and any(map(str.isalpha, cells[width - 1])):
                cells[width - 1] = tail
            elif tail:
                self._too_long[first + row] = reason
        return {
            i: pa.array(
                [(cells[i] or None) if i < len(cells) else None for cells in rows], pa.string()
            )
            for i in self._wanted
        }

    def _without_fillers(
        self, columns: Mapping[str, pa.Array], positions: Numbers
    ) -> dict[str, pa.Array]:
        cleared = {}
        for name, column in columns.items():
            cleared[name], fillers = without_fillers(name, column)
            self._note("filler_for_blank", positions[fillers], name)
        return cleared

    def _note_formatted(self, columns: Mapping[str, pa.Array], positions: Numbers) -> None:
        for name in AMOUNTS & columns.keys():
            column = columns[name]
            if column.null_count == len(column):
                continue
            *_, characters = column.buffers()  # One look at them all spares most files the pattern.
            if characters.to_pybytes().translate(None, b"0123456789."):
                odd = pc.indices_nonzero(pc.match_substring_regex(column, "[^0-9.]"))
                # Any other text is set aside, and has its finding for that.
                odd = odd.filter(pc.match_substring_regex(column.take(odd), _kept_spelling(name)))
                self._note("number_formatted", positions[odd.to_numpy()], name)

    def _note(self, code: str, positions: Numbers, detail: str = "") -> None:
        if len(positions):
            places = ((int(number), f"row {number}") for number in np.unique(positions))
            self._inspection.note(code, places, len(positions), detail)


def _kept_spelling(name: str) -> str:
    """The pattern of the amounts in that column which the models keep."""
    if name == "drug_unit":
        return "^[^-]"  # Template v2 keeps any text.
    symbol = "%" if name == "standard_charge_percentage" else "$"
    return f"^[{symbol} ]*{_UNSIGNED_NUMBER}[{symbol} ]*$"


def _any_filled(columns: Iterable[pa.Array | None], length: int) -> Flags:
    filled = np.zeros(length, bool)
    for column in columns:
        if column is not None and column.null_count < length:
            filled |= is_filled(column)
    return filled


def _at(column: pa.Array, rows: Numbers) -> pa.Array:
    """`take`, without the copy where `rows`, which are distinct and in order, are all rows."""
    return column if len(rows) == len(column) else column.take(rows)


def _either(first: pa.Array, second: pa.Array) -> pa.Array:
    return first if second.null_count == len(second) else pc.coalesce(first, second)


def _kept(stacked: Stacked, kept: Flags) -> Stacked:
    if kept.all():
        return stacked
    columns = {name: column.filter(kept) for name, column in stacked.columns.items()}
    return Stacked(columns, stacked.row[kept], stacked.block[kept])
