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

from hospital_lakehouse.readers.reading import BATCH_BYTES, BATCH_RATES

ENTRY = np.dtype([(name, np.int64) for name in ("item", "position", "start", "length")])
Entries = NDArray[np.void]

ROWS_PER_INSERT = 1 << 15
# The least that a rate adds to a wide row, as a rule: an amount and a methodology.
_BYTES_PER_RATE = 20

_INSERT = """
INSERT INTO csv_index
SELECT
    md5_number(concat(description, chr(3), codes, chr(3), comparable(drug_unit), chr(3),
        upper(drug_type))),
    source_position, start, length
FROM indexed_rows
"""
_IN_ITEM_ORDER = """
SELECT first_position, position, start, length
FROM csv_index
JOIN (SELECT item, min(position) AS first_position FROM csv_index GROUP BY item) USING (item)
ORDER BY first_position, position
"""


class ItemIndex:
    def __init__(self, connection: DuckDBPyConnection, width: int, blocks: int) -> None:
        self.rows = 0
        self._connection = connection
        self._width = width
        self._blocks = max(blocks, 1)
        self._pending: list[pa.Table] = []
        connection.execute(
            "CREATE TABLE csv_index (item UHUGEINT, position BIGINT, start BIGINT, length BIGINT)"
        )

    def add(self, rows: pa.Table) -> None:
        """`rows` have the cells that tell their item, and the `start` and `length` of their text."""
        self._pending.append(rows)
        self.rows += len(rows)
        if sum(map(len, self._pending)) >= ROWS_PER_INSERT:
            self._flush()

    def batches(self) -> Iterator[Entries]:
        """Whole items, numbered in the order of their first rows."""
        self._flush()
        held, last_item = np.empty(0, ENTRY), -1
        for chunk in self._connection.sql(_IN_ITEM_ORDER).to_arrow_reader(BATCH_RATES):
            entries = np.empty(len(chunk), ENTRY)
            firsts, *columns = (column.to_numpy() for column in chunk.columns)
            entries["position"], entries["start"], entries["length"] = columns
            entries["item"] = last_item + np.cumsum(firsts == entries["position"])
            held, last_item = np.concatenate([held, entries]), int(entries["item"][-1])
            while True:
                full = np.searchsorted(self._load(held), 1)
                item = held["item"][min(full, len(held) - 1)]
                if item == last_item:  # it may go on in the next chunk
                    break
                end = np.searchsorted(held["item"], item, side="right")
                yield held[:end]
                held = held[end:]
        if len(held):
            yield held

    def pieces(self, entries: Entries) -> list[Entries]:
        """One, unless an item is so large that its batch must be read in parts."""
        return np.split(entries, np.flatnonzero(np.diff(self._load(entries) // 1.5)) + 1)

    def _load(self, entries: Entries) -> NDArray[np.float64]:
        """How many batches' worth of bytes, or of rates, there are up to each row."""
        rates = np.clip((entries["length"] - self._width) / _BYTES_PER_RATE, 1, self._blocks)
        return np.cumsum(np.maximum(entries["length"] / BATCH_BYTES, rates / BATCH_RATES))

    def _flush(self) -> None:
        if self._pending:
            self._connection.register("indexed_rows", pa.concat_tables(self._pending))
            self._connection.execute(_INSERT)
            self._connection.unregister("indexed_rows")
            self._pending = []


def fetch(path: Path, entries: Entries) -> bytes:
    """The rows' text, with one read for each stretch of neighbours."""
    starts, ends = entries["start"], entries["start"] + entries["length"]
    breaks = np.flatnonzero(starts[1:] != ends[:-1])
    stretches = zip(
        starts[np.r_[0, breaks + 1]].tolist(), ends[np.r_[breaks, -1]].tolist(), strict=True
    )
    with path.open("rb") as file:
        texts = [os.pread(file.fileno(), end - start, start) for start, end in stretches]
    return b"".join(text if text.endswith(b"\n") else text + b"\n" for text in texts)
