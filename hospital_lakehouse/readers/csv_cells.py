"""Turn some CSV rows into two Arrow tables: `csv_row`, and `csv_rate` with the payer blocks stacked."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hospital_lakehouse.findings import Inspection
from hospital_lakehouse.readers.csv_header import (
    ITEM_COLUMNS,
    RATE_COLUMNS,
    ROW_COLUMNS,
    Header,
    PayerBlock,
)
from hospital_lakehouse.readers.csv_rows import Dialect
from hospital_lakehouse.readers.reading import tidy

Numbers = NDArray[np.int64]

_CHARGES = ("standard_charge_dollar", "standard_charge_percentage", "standard_charge_algorithm")
_AMOUNTS = {
    *("gross_charge", "discounted_cash", "minimum", "maximum", "drug_unit", *_CHARGES[:2]),
    *("median_amount", "percentile_10", "percentile_90", "estimated_amount"),
}
# Two control characters join a row's codes and types, and csv_items.sql splits them again.
_BEFORE_TYPE, _AFTER_CODE = "\x01", "\x02"


class Cells:
    """The wanted columns of some rows, whose numbers are `positions`."""

    def __init__(
        self,
        text: bytes,
        positions: Numbers,
        header: Header,
        dialect: Dialect,
        inspection: Inspection,
        wanted: Collection[int],
    ) -> None:
        self._positions = positions
        self._header = header
        self._inspection = inspection
        self._nulls = self._malformed = pa.nulls(len(positions), pa.string())
        plain = dialect.columns(text, header.width, wanted)
        self._columns = plain or self._fitted(dialect.cells_of_rows(text), dialect, wanted)

    def items(self) -> pa.Table:
        """What tells a row's item, or that the row defines a modifier."""
        named = self._tidied(self._header.columns, ITEM_COLUMNS.values())
        return pa.table({"source_position": self._positions, **named, "codes": self._codes()})

    def tables(self, item_ordinals: Numbers | None) -> dict[str, pa.Table]:
        """Rows without item ordinals define modifiers, and there a note alone counts as a rate."""
        rows = self._tidied(self._header.columns, ROW_COLUMNS.values())
        signs = _CHARGES if item_ordinals is not None else (*_CHARGES, "additional_payer_notes")
        rates, row_of = self._rates(signs, rows["notes"])
        self._note_formatted(rows, self._positions)
        self._note_formatted(rates, self._positions[row_of])
        counts = np.bincount(row_of, minlength=len(self._positions))
        rows |= {
            "source_position": self._positions,
            "item_ordinal": self._positions if item_ordinals is None else item_ordinals,
            "codes": self._codes(),
            "rate_count": counts,
            "malformed": self._malformed,
        }
        rates |= {
            "source_position": self._positions[row_of],
            "rate_in_row": np.arange(len(row_of)) - (np.cumsum(counts) - counts)[row_of],
            "malformed": self._malformed.take(row_of),
        }
        return {"csv_row": pa.table(rows), "csv_rate": pa.table(rates)}

    def _rates(self, signs: Sequence[str], notes: pa.Array) -> tuple[dict[str, pa.Array], Numbers]:
        """A block holds a rate where it has one of the `signs`, and a tall row also with a payer."""
        blocks = self._header.blocks or [PayerBlock([])]
        signs = (*signs, "payer_name")
        filled = [self._any_filled(self._raw(block.columns, signs)) for block in blocks]
        row_of, block_of = np.nonzero(np.column_stack(filled))
        rates = {
            name: self._stack(blocks, name, row_of, block_of) for name in RATE_COLUMNS.values()
        }
        # Cells are trimmed only once stacked, and some then turn out to have held just spaces.
        if not (kept := self._any_filled([rates[name] for name in signs], len(row_of))).all():
            rates = {name: column.filter(kept) for name, column in rates.items()}
            row_of, block_of = row_of[kept], block_of[kept]
        if self._header.is_wide:
            payers = ["".join(block.names[:1]) for block in blocks]
            plans = ["|".join(filter(None, block.names[1:])) for block in blocks]
            for name, texts in (("payer_name", payers), ("plan_name", plans)):
                rates[name] = pc.coalesce(tidy(pa.array(texts)).take(block_of), rates[name])
        else:
            # A tall row has one column for notes, and beside a payer they are that rate's.
            own, general = rates["additional_payer_notes"], notes.take(row_of)
            both = pc.binary_join_element_wise(own, general, " | ")
            rates["additional_payer_notes"] = pc.coalesce(both, own, general)
        return rates, row_of

    def _stack(
        self, blocks: Sequence[PayerBlock], name: str, row_of: Numbers, block_of: Numbers
    ) -> pa.Array:
        columns = [self._columns.get(block.columns.get(name, -1), self._nulls) for block in blocks]
        if all(column.null_count == len(column) for column in columns):
            return pa.nulls(len(row_of), pa.string())
        return tidy(pa.concat_arrays(columns).take(block_of * len(self._positions) + row_of))

    def _codes(self) -> pa.Array:
        """All of a row's codes as one text, or NULL."""
        parts = []
        for columns in self._header.codes.values():
            code, kind = self._tidied(columns, ("code", "type")).values()
            lone_types = self._any_filled([kind]) & ~self._any_filled([code])
            self._note("code_missing", self._positions[lone_types])
            if code.null_count < len(code):
                kind = pc.ascii_upper(kind).fill_null("")
                parts.append(pc.binary_join_element_wise(code, kind, _AFTER_CODE, _BEFORE_TYPE))
        filled = [part.fill_null("") for part in parts]
        return tidy(pc.binary_join_element_wise(*filled, "")) if parts else self._nulls

    def _raw(self, columns: Mapping[str, int], names: Iterable[str]) -> list[pa.Array]:
        return [self._columns.get(columns.get(name, -1), self._nulls) for name in names]

    def _tidied(self, columns: Mapping[str, int], names: Collection[str]) -> dict[str, pa.Array]:
        return dict(zip(names, map(tidy, self._raw(columns, names)), strict=True))

    def _any_filled(self, columns: Iterable[pa.Array], length: int = -1) -> NDArray[np.bool_]:
        filled = np.zeros(len(self._positions) if length < 0 else length, bool)
        for column in columns:
            if column.null_count < len(column):
                filled |= column.is_valid().to_numpy(zero_copy_only=False)
        return filled

    def _fitted(
        self, rows: list[list[str]], dialect: Dialect, wanted: Collection[int]
    ) -> dict[int, pa.Array]:
        """Fill short rows. A long one is read if its surplus is blank, or the rest of its notes."""
        width = self._header.width
        ends_in_notes = self._header.columns.get("notes") == width - 1
        odd = [row for row, cells in enumerate(rows) if len(cells) != width]
        self._note("row_length_differs", self._positions[odd])
        malformed: list[str | None] = [None] * len(rows)
        for row in odd:
            cells = rows[row]
            tail = dialect.separator.join(cells[width - ends_in_notes :])
            tail = tail.rstrip(dialect.separator + " ")
            if tail and ends_in_notes and any(map(str.isalpha, cells[width - 1])):
                cells[width - 1] = tail
            elif tail:
                malformed[row] = f"the row has {len(cells)} cells, and the header has {width}"
            cells += [""] * (width - len(cells))
        self._malformed = pa.array(malformed, pa.string())
        return {i: pa.array([cells[i] or None for cells in rows], pa.string()) for i in wanted}

    def _note_formatted(self, columns: Mapping[str, pa.Array], positions: Numbers) -> None:
        for name in _AMOUNTS & columns.keys():
            characters = columns[name].buffers()[2]
            if characters and characters.to_pybytes().translate(None, b"0123456789."):
                odd = pc.indices_nonzero(pc.match_substring_regex(columns[name], "[^0-9.]"))
                self._note("number_formatted", positions[odd.to_numpy()], name)

    def _note(self, code: str, positions: Numbers, detail: str = "") -> None:
        if len(positions):
            places = ((int(number), f"row {number}") for number in np.unique(positions))
            self._inspection.note(code, places, len(positions), detail)
