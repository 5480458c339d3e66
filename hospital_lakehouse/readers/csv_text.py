"""A CSV file's text on disk as UTF-8, so that its rows can be fetched in any order."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hospital_lakehouse.readers.csv_index import Entries
from source_files.unpack import SourceFile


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

    def fetch(self, entries: Entries) -> bytes:
        """The rows, each with a line end. There is one read for each stretch of neighbours."""
        order = np.argsort(entries["start"])
        starts, lengths = entries["start"][order] + self._skipped, entries["length"][order]
        ends = starts + lengths
        opens = starts != np.r_[-1, ends][:-1]
        stretches = zip(starts[opens].tolist(), ends[np.roll(opens, -1)].tolist(), strict=True)
        with self._path.open("rb") as file:
            text = b"".join(os.pread(file.fileno(), end - start, start) for start, end in stretches)
        if text and not text.endswith(b"\n"):
            text += b"\n"
        if (np.diff(order) > 0).all():
            return text
        bounds = np.r_[np.cumsum(lengths) - lengths, len(text)]
        rows = pa.Array.from_buffers(
            pa.large_binary(), len(order), [None, pa.py_buffer(bounds), pa.py_buffer(text)]
        )
        return rows.take(np.argsort(order)).buffers()[2][: len(text)].to_pybytes()
