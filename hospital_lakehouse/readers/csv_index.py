"""Bring each item's rows together, wherever they stand in a CSV file of any size.

Only a narrow index is sorted. The rows stay on disk, and are fetched a batch at a time.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from hospital_lakehouse.readers.reading import BATCH_BYTES, BATCH_RATES, ordinals_within

_PLACE = ("position", "start", "length")
ENTRY = np.dtype(
    [*((name, np.int64) for name in (*_PLACE, "item", "group")), ("opens_group", bool)]
)
Entries = NDArray[np.void]

# What a rate adds to a wide row, as a rule: an amount and a methodology.
_BYTES_PER_RATE = 30

_CREATE = """
CREATE TABLE csv_index (
    item UHUGEINT, charge_group UHUGEINT, position BIGINT, start BIGINT, length BIGINT)
"""
# Rows that agree in the first hash's cells are one item, and in both hashes' one charge group.
_INSERT = """
INSERT INTO csv_index
SELECT item, charge_group, position, start, length
FROM (
    SELECT
        md5_number(concat(description, chr(2), code_key, chr(2), comparable(drug_unit), chr(2),
            upper(drug_type))) AS item,
        md5_number(concat(lower(setting), chr(2), lower(billing_class),
            chr(2), array_to_string(modifier_codes, '|'),
            chr(2), comparable(gross_charge), chr(2), comparable(discounted_cash),
            chr(2), comparable(minimum), chr(2), comparable(maximum))) AS charge_group,
        run
    FROM first_rows)
JOIN all_rows USING (run)
"""
_IN_ITEM_ORDER = """
WITH charge_group AS (
    SELECT item, charge_group, min(position) AS group_start,
        min(group_start) OVER (PARTITION BY item) AS item_start
    FROM csv_index
    GROUP BY item, charge_group
)
SELECT item_start, group_start, position, start, length
FROM csv_index JOIN charge_group USING (item, charge_group)
ORDER BY item_start, group_start, position
"""


class ItemIndex:
    def __init__(self, connection: DuckDBPyConnection, width: int, blocks: int) -> None:
        self._connection = connection
        self._width = width
        self._blocks = max(blocks, 1)
        connection.execute(_CREATE)

    @staticmethod
    def add(
        cursor: DuckDBPyConnection, keys: pa.Table, opens_run: NDArray[np.bool_], entries: Entries
    ) -> None:
        """Index some rows. `keys` has the cells of each row that differs from the one before it."""
        runs = np.cumsum(opens_run)
        places = pa.table({"run": runs, **{name: entries[name] for name in _PLACE}})
        cursor.register("first_rows", keys.append_column("run", pa.array(runs[opens_run])))
        cursor.register("all_rows", places)
        cursor.execute(_INSERT)

    def batches(self) -> Iterator[Entries]:
        """Whole items, numbered in the order of their first rows, as are their groups."""
        held, last_item = np.empty(0, ENTRY), -1
        for chunk in self._connection.sql(_IN_ITEM_ORDER).to_arrow_reader(BATCH_RATES):
            entries = np.zeros(len(chunk), ENTRY)
            for name in _PLACE:
                entries[name] = chunk[name].to_numpy()
            opens_item = chunk["item_start"].to_numpy() == entries["position"]
            entries["opens_group"] = chunk["group_start"].to_numpy() == entries["position"]
            entries["item"] = last_item + np.cumsum(opens_item)
            held, last_item = np.concatenate([held, entries]), int(entries["item"][-1])
            while (item := self._item_that_fills_a_batch(held)) < last_item:
                end = np.searchsorted(held["item"], item, side="right")
                yield _with_group_ordinals(held[:end])
                held = held[end:]
        if len(held):
            yield _with_group_ordinals(held)

    def pieces(self, entries: Entries) -> list[Entries]:
        """One, unless an item is so large that its batch must be read in parts."""
        return np.split(entries, np.flatnonzero(np.diff(self._load(entries) // 1.25)) + 1)

    def _item_that_fills_a_batch(self, entries: Entries) -> int:
        return entries["item"][min(np.searchsorted(self._load(entries), 1), len(entries) - 1)]

    def _load(self, entries: Entries) -> NDArray[np.float64]:
        """How many batches' worth of bytes, or of rates, there are up to each row."""
        rates = np.clip((entries["length"] - self._width) / _BYTES_PER_RATE, 1, self._blocks)
        return np.cumsum(np.maximum(entries["length"] / BATCH_BYTES, rates / BATCH_RATES))


def _with_group_ordinals(entries: Entries) -> Entries:
    opens = entries["opens_group"]
    ordinals = ordinals_within(np.bincount(entries["item"][opens] - entries["item"][0]))
    entries["group"] = ordinals[np.cumsum(opens) - 1]
    return entries


def fetch(path: Path, entries: Entries) -> bytes:
    """The rows' text, with one read for each stretch of neighbours."""
    starts, ends = entries["start"], entries["start"] + entries["length"]
    opens = starts != np.r_[-1, ends][:-1]
    stretches = zip(starts[opens].tolist(), ends[np.roll(opens, -1)].tolist(), strict=True)
    with path.open("rb") as file:
        return b"".join(os.pread(file.fileno(), end - start, start) for start, end in stretches)
