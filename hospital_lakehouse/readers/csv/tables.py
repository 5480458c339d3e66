"""From the cells of whole items, in the index's order, to the `stated_*` tables."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from hospital_lakehouse.readers.batches import (
    Flags,
    Numbers,
    is_filled,
    no_text,
    ordinals_within,
    sparse_text,
)
from hospital_lakehouse.readers.csv.cells import ALLOWED_AMOUNTS, CHARGES, Cells
from hospital_lakehouse.readers.csv.header import GROUP_COLUMNS, ITEM_COLUMNS, NOTES
from hospital_lakehouse.readers.csv.index import Entries


class ItemTables:
    """Takes one batch's rows in one or more pieces. Only the rates can be too many to hold."""

    def __init__(self, is_wide: bool) -> None:
        self._is_wide = is_wide
        self._parts: dict[str, list[pa.Table]] = defaultdict(list)
        self._rates_in_last_group = 0
        # By the group's place in the batch.
        self._notes: dict[int, set[str]] = defaultdict(set)
        self._malformed: dict[int, str] = {}
        self._group_count = 0

    def add(self, cells: Cells, entries: Entries) -> pa.Table:
        """Returns the piece's part of `stated_rate`."""
        opens_item = entries["opens_group"] & (entries["group"] == 0)
        items, groups = np.flatnonzero(opens_item), np.flatnonzero(entries["opens_group"])
        item_cells = cells.named(ITEM_COLUMNS.values(), items)
        self._parts["stated_item"].append(_table(entries, items, item_cells))
        codes = cells.codes(opens_item)
        code_ordinals = ordinals_within(np.bincount(codes.row))
        code_cells = {**codes.columns, "code_ordinal": code_ordinals}
        self._parts["stated_code"].append(_table(entries, codes.row, code_cells))
        group_cells = cells.named(GROUP_COLUMNS.values(), groups)
        group_cells["group_ordinal"] = entries["group"][groups]
        group_cells["odd_length"] = cells.odd_length.take(groups)
        self._parts["stated_group"].append(_table(entries, groups, group_cells))

        rates = cells.rates((*CHARGES, *ALLOWED_AMOUNTS) if self._is_wide else CHARGES)
        self._keep_remarks(cells, entries, np.bincount(rates.row, minlength=len(entries)) == 0)
        rate_cells = {
            **rates.columns,
            "group_ordinal": entries["group"][rates.row],
            "rate_ordinal": self._rate_ordinals(entries["opens_group"], rates.row),
            "malformed": cells.malformed.take(rates.row),
            "odd_length": cells.odd_length.take(rates.row),
        }
        return _table(entries, rates.row, rate_cells)

    def tables(self) -> dict[str, pa.Table]:
        """All but `stated_rate`, once every piece has been added."""
        tables = {name: pa.concat_tables(parts) for name, parts in self._parts.items()}
        groups = tables["stated_group"].drop_columns("malformed")
        notes = {group: " | ".join(sorted(texts)) for group, texts in self._notes.items()}
        for name, remarks in ((NOTES, notes), ("malformed", self._malformed)):
            groups = groups.append_column(name, sparse_text(remarks, len(groups)))
        return tables | {"stated_group": groups}

    def _rate_ordinals(self, opens_group: Flags, row_of_rate: Numbers) -> Numbers:
        # Rows before the first that opens a group go on with the last piece's: they are group 0.
        group_of_row = np.cumsum(opens_group)
        counts = np.bincount(group_of_row[row_of_rate], minlength=group_of_row[-1] + 1)
        ordinals = ordinals_within(counts)
        ordinals[: counts[0]] += self._rates_in_last_group
        counts[0] += self._rates_in_last_group
        self._rates_in_last_group = int(counts[-1])
        return ordinals

    def _keep_remarks(self, cells: Cells, entries: Entries, has_no_rate: Flags) -> None:
        """Collect the notes and faults that belong to a group, and not to one of its rates."""
        group_of_row = self._group_count + np.cumsum(entries["opens_group"]) - 1
        self._group_count = int(group_of_row[-1]) + 1
        rows = np.flatnonzero(has_no_rate | self._is_wide)
        [notes] = cells.named([NOTES], rows).values()
        noted = group_of_row[rows[is_filled(notes)]].tolist()
        for group, note in zip(noted, notes.drop_null().to_pylist(), strict=True):
            self._notes[group].add(note)
        for row in np.flatnonzero(has_no_rate & is_filled(cells.malformed)):
            self._malformed[int(group_of_row[row])] = cells.malformed[row].as_py()


def modifier_tables(cells: Cells) -> dict[str, pa.Table]:
    """The inputs of modifiers.sql. Here a block with only a note counts too."""
    rows = cells.named(["description", "setting", "modifier_codes", NOTES])
    rates = cells.rates((*CHARGES, "additional_payer_notes"))
    return {
        "csv_row": pa.table(
            {**rows, "source_position": cells.positions, "malformed": cells.malformed}
        ),
        "csv_rate": pa.table(
            {**rates.columns, "source_position": cells.positions[rates.row], "block": rates.block}
        ),
    }


def _table(entries: Entries, rows: Numbers, columns: dict[str, pa.Array]) -> pa.Table:
    place = {"source_position": entries["position"][rows], "item_ordinal": entries["item"][rows]}
    return pa.table({**place, "malformed": no_text(len(rows)), **columns})
