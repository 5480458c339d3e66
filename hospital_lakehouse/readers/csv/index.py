"""Bring each item's rows together, wherever they stand in a CSV file of any size.

Only a narrow index is sorted. The rows stay on disk, and are fetched a batch at a time.
"""

from collections.abc import Iterator
from math import ceil, fsum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from catalog_layout.engine import literal, parquet_sql
from hospital_lakehouse.readers.batches import (
    CSV_BATCH_BYTES,
    CSV_BATCH_RATES,
    Numbers,
    ordinals_within,
)

_PLACE = ("position", "start", "length")
ENTRY = np.dtype(
    [*((name, np.int64) for name in (*_PLACE, "item", "group")), ("opens_group", bool)]
)
Entries = NDArray[np.void]

# What a rate adds to a wide row, as a rule: an amount and a methodology.
_BYTES_PER_RATE = 30
PIECE_BYTES = 3 << 20
# Each column costs time in each piece, so a file this wide gets pieces of twice the size.
_WIDE_COLUMNS = 500
# Sizes are measured in full batches. A rest this small is not worth planning another batch for.
_SMALL_REST = 0.2
_OVERSIZED = 1.25

# Rows that agree in the first hash's cells are one item, and in both hashes' one charge group.
_INDEXED = """
SELECT item::UUID AS item, charge_group, position, start, length
FROM (
    SELECT
        md5_number(concat(description, chr(2), code_key, chr(2), comparable(drug_unit), chr(2),
            upper(drug_type))) AS item,
        hash(lower(setting), lower(billing_class), modifier_codes,
            comparable(gross_charge), comparable(discounted_cash),
            comparable(minimum), comparable(maximum)) AS charge_group,
        run
    FROM first_rows)
JOIN all_rows USING (run)
"""
# Hashes do not compress, and rising numbers pack best by their differences.
_PARQUET_OPTIONS = "(PARQUET_VERSION V2, DICTIONARY_SIZE_LIMIT 0, COMPRESSION uncompressed)"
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
    """Each row's item, group and place. It is kept in files, and takes memory only to sort."""

    def __init__(self, scratch: Path, width: int, blocks: int) -> None:
        self._scratch = scratch
        self._sorted = scratch / "index.parquet"
        self._width = width
        self._blocks = max(blocks, 1)
        self._parts: dict[int, str] = {}
        self._part_sizes: list[float] = []

    def add(
        self, cursor: DuckDBPyConnection, keys: pa.Table, runs: Numbers, entries: Entries
    ) -> None:
        """Index some rows. `runs` says, for each, which row of `keys` has its cells."""
        if not len(entries):
            return
        places = pa.table({"run": runs, **{name: entries[name] for name in _PLACE}})
        cursor.register("first_rows", keys.append_column("run", pa.array(np.arange(len(keys)))))
        cursor.register("all_rows", places)
        path = str(self._scratch / f"index-{entries['position'][0]}.parquet")
        cursor.execute(f"COPY ({_INDEXED}) TO {literal(path)} {_PARQUET_OPTIONS}")
        self._parts[int(entries["position"][0])] = path
        self._part_sizes.append(self._batches_filled(entries)[-1])

    def in_file_order(self) -> Iterator[Entries]:
        """The rows in the file's order, in the blocks in which they were added."""
        for _, path in sorted(self._parts.items()):
            part = pq.ParquetFile(path, pre_buffer=False).read(_PLACE, use_threads=False)
            yield _entries_at(part.sort_by("position"))

    def sort(self, connection: DuckDBPyConnection) -> None:
        parts = connection.sql(f"FROM {parquet_sql(self._parts.values())}")
        connection.register("csv_index", parts)
        connection.execute(
            f"COPY ({_IN_ITEM_ORDER}) TO {literal(str(self._sorted))} {_PARQUET_OPTIONS}"
        )

    def batches(self, scale: int, threads: int) -> Iterator[Entries]:
        """Whole items, numbered in the order of their first rows, as are their groups."""
        held, last_item = np.empty(0, ENTRY), -1
        total = fsum(self._part_sizes)
        fewest = max(1, min(threads, ceil(total - _SMALL_REST)))  # one for each thread
        batch_size = total / max(fewest, ceil(total / scale - _SMALL_REST))
        for chunk in pq.ParquetFile(self._sorted, pre_buffer=False).iter_batches(use_threads=False):
            entries = _entries_at(chunk)
            opens_item = chunk["item_start"].to_numpy() == entries["position"]
            entries["opens_group"] = chunk["group_start"].to_numpy() == entries["position"]
            entries["item"] = last_item + np.cumsum(opens_item)
            held, last_item = np.concatenate([held, entries]), int(entries["item"][-1])
            # The last item may go on in the next chunk, so it is always held back.
            while (item := self._item_that_reaches(batch_size, held)) < last_item:
                end = np.searchsorted(held["item"], item, side="right")
                yield _with_group_ordinals(held[:end])
                held = held[end:]
        if len(held):
            yield _with_group_ordinals(held)

    def pieces(self, entries: Entries) -> list[Entries]:
        """A batch is parsed in even parts, as parsing takes several times the text's size."""
        sizes = np.cumsum(self._bytes(entries))
        piece_bytes = PIECE_BYTES * (2 if self._width >= _WIDE_COLUMNS else 1)
        part = (sizes - 1) * ceil(sizes[-1] / piece_bytes) // sizes[-1]
        return np.split(entries, np.flatnonzero(np.diff(part)) + 1)

    def is_oversized(self, entries: Entries, scale: int) -> bool:
        """Whether one item has made its batch much larger than the others."""
        return self._batches_filled(entries)[-1] > _OVERSIZED * scale

    def _item_that_reaches(self, size: float, entries: Entries) -> int:
        return entries["item"][np.searchsorted(self._batches_filled(entries)[:-1], size)]

    def _batches_filled(self, entries: Entries) -> NDArray[np.float64]:
        """A running total: how many batches the bytes and rates up to each row would fill."""
        rates = np.clip((entries["length"] - self._width) / _BYTES_PER_RATE, 1, self._blocks)
        return np.cumsum(self._bytes(entries) / CSV_BATCH_BYTES + rates / CSV_BATCH_RATES)

    def _bytes(self, entries: Entries) -> Numbers:
        return np.maximum(entries["length"], self._width)  # a short row is filled as it is read


def _entries_at(places: pa.Table | pa.RecordBatch) -> Entries:
    entries = np.zeros(len(places), ENTRY)
    for name in _PLACE:
        entries[name] = places[name].to_numpy()
    return entries


def _with_group_ordinals(entries: Entries) -> Entries:
    opens = entries["opens_group"]
    ordinals = ordinals_within(np.bincount(entries["item"][opens] - entries["item"][0]))
    entries["group"] = ordinals[np.cumsum(opens) - 1]
    return entries
