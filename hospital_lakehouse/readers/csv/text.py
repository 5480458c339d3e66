"""A CSV file's text on disk as UTF-8, so that its rows can be fetched in any order."""

from collections.abc import Iterable, Iterator
from mmap import ACCESS_READ, ALLOCATIONGRANULARITY, mmap
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from hospital_lakehouse.readers.batches import Numbers, cut_at
from hospital_lakehouse.readers.csv.index import Entries
from source_files.unpack import SourceFile

# Mapped pages count as the process's memory, so only this much is mapped at a time.
WINDOW_BYTES = 8 << 20


class StoredText:
    """The archived file itself if that is plain UTF-8, and otherwise a copy in scratch."""

    def __init__(self, file: SourceFile, encoding: str, scratch: Path) -> None:
        self._is_copy = file.container is not None or encoding != "utf-8"
        self._path = scratch / "rows.csv" if self._is_copy else file.path
        self._skipped = 0

    def first_pass(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Pass the file's blocks on, and store them if a copy is needed."""
        if self._is_copy:
            with self._path.open("wb") as copy:
                for block in blocks:
                    copy.write(block)
                    yield block
            return
        # The blocks lack any byte-order mark and Excel's `sep=` line, which shift every offset.
        self._skipped = self._path.stat().st_size
        for block in blocks:
            self._skipped -= len(block)
            yield block

    def fetch(self, entries: Entries) -> pa.LargeBinaryArray:
        """The rows, each with a line end."""
        if not len(entries):
            return pa.array([], pa.large_binary())
        order = np.argsort(entries["start"], kind="stable")
        starts = entries["start"][order] + self._skipped
        spans = np.stack([starts, starts + entries["length"][order]], axis=1)
        window_numbers = (starts - starts[0]) // WINDOW_BYTES
        windows = np.split(spans, np.flatnonzero(np.diff(window_numbers)) + 1)
        with self._path.open("rb") as file:
            parts = [_rows_in(file, window) for window in windows]
        last_row = parts[-1][-1].as_py()
        if not last_row.endswith((b"\n", b"\r")):
            parts[-1] = parts[-1][:-1]
            parts.append(pa.array([last_row + b"\n"], pa.large_binary()))
        rows = parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
        was_in_file_order = (np.diff(order) > 0).all()
        return rows if was_in_file_order else rows.take(np.argsort(order, kind="stable"))


def _rows_in(file: BinaryIO, spans: Numbers) -> pa.LargeBinaryArray:
    first = spans[0, 0] - spans[0, 0] % ALLOCATIONGRANULARITY
    window = mmap(file.fileno(), spans[-1, 1] - first, access=ACCESS_READ, offset=first)
    are_adjacent = (spans[1:, 0] == spans[:-1, 1]).all()
    if are_adjacent:
        return cut_at(window, np.append(spans[:, 0], spans[-1, 1]) - first)
    rows_and_gaps = cut_at(window, spans.ravel() - first)
    return rows_and_gaps.take(np.arange(0, len(rows_and_gaps), 2))
