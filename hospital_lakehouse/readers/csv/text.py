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
_NO_ROWS = pa.array([], pa.large_binary())


class StoredText:
    """The archived file itself if that is plain UTF-8, and otherwise a copy in scratch."""

    def __init__(self, file: SourceFile, encoding: str, scratch: Path) -> None:
        self._is_copy = file.container is not None or encoding != "utf-8"
        self._path = scratch / "rows.csv" if self._is_copy else file.path
        self._skipped = 0

    def passing(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """The first reading of the text goes through here."""
        if self._is_copy:
            with self._path.open("wb") as copy:
                for block in blocks:
                    copy.write(block)
                    yield block
            return
        # What is left of the file's size is a byte-order mark, or Excel's `sep=` line.
        self._skipped = self._path.stat().st_size
        for block in blocks:
            self._skipped -= len(block)
            yield block

    def fetch(self, entries: Entries) -> pa.LargeBinaryArray:
        """The rows, each with a line end."""
        order = np.argsort(entries["start"], kind="stable")
        starts = entries["start"][order] + self._skipped
        spans = np.stack([starts, starts + entries["length"][order]], axis=1)
        window_numbers = (starts - starts[:1]) // WINDOW_BYTES
        windows = np.split(spans, np.flatnonzero(np.diff(window_numbers)) + 1)
        with self._path.open("rb") as file:
            parts = [_rows_in(file, window) for window in windows if len(window)]
        if parts and not (last := parts[-1][-1].as_py()).endswith((b"\n", b"\r")):
            parts[-1:] = parts[-1][:-1], pa.array([last + b"\n"], pa.large_binary())
        rows = parts[0] if len(parts) == 1 else pa.concat_arrays([_NO_ROWS, *parts])
        return rows if (np.diff(order) > 0).all() else rows.take(np.argsort(order, kind="stable"))


def _rows_in(file: BinaryIO, spans: Numbers) -> pa.LargeBinaryArray:
    first = spans[0, 0] - spans[0, 0] % ALLOCATIONGRANULARITY
    window = mmap(file.fileno(), spans[-1, 1] - first, access=ACCESS_READ, offset=first)
    if (spans[1:, 0] == spans[:-1, 1]).all():
        return cut_at(window, np.append(spans[:, 0], spans[-1, 1]) - first)
    rows_and_gaps = cut_at(window, spans.ravel() - first)
    return rows_and_gaps.take(np.arange(0, len(rows_and_gaps), 2))
