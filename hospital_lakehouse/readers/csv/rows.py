"""Split CSV text into its exact rows, and rows into cells."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.readers.batches import Numbers, cut_at
from hospital_lakehouse.readers.csv.scan import scan, without_padding
from hospital_lakehouse.readers.limits import MAX_ROW_BYTES

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class Rows(NamedTuple):
    """Rows that are not blank."""

    numbers: Numbers
    """As in a spreadsheet: from 1, with blank rows counted."""
    starts: Numbers
    """Where each begins in the text."""
    texts: pa.LargeBinaryArray
    """Each with its line end, which only the file's last may lack."""


class RowParser:
    def __init__(self, separator: str, file_name: str) -> None:
        self.separator = separator
        self._file_name = file_name
        self._blank = f'^[{separator}" \\t\\r\\n]*$'
        self._has_padded_quote = False

    def split(self, blocks: Iterable[bytes]) -> Iterator[Rows]:
        number, start, rest, is_left_open = 1, 0, b"", False
        for block in blocks:
            text = rest + block
            ends, is_left_open, has_padded_quote = scan(text, self.separator)
            self._has_padded_quote |= has_padded_quote
            bounds = np.append(0, ends)
            yield self._without_blank_rows(number, start, text, bounds)
            number, start, rest = number + len(ends), start + bounds[-1], text[bounds[-1] :]
            if len(rest) > MAX_ROW_BYTES:
                raise UnreadableFileError(
                    f"{self._file_name}, row {number:,}: the row is longer than the limit of "
                    f"{MAX_ROW_BYTES >> 20} MB. A quote may be open that is never closed."
                )
        if is_left_open:
            raise self._cut_off(number, "a quoted cell is never closed")
        yield self._without_blank_rows(number, start, rest, np.array([0, len(rest)]))

    def require_all_cells(self, text: bytes, number: int, width: int) -> None:
        if (found := len(self.cells(text))) < width:
            raise self._cut_off(number, f"it has {found} of {width} cells")

    def _without_blank_rows(
        self, first_number: int, start: int, text: bytes, bounds: Numbers
    ) -> Rows:
        texts = cut_at(text, bounds)
        rows = pc.indices_nonzero(pc.invert(pc.match_substring_regex(texts, self._blank)))
        kept = rows.to_numpy().astype(np.int64)
        filled = texts if len(rows) == len(texts) else texts.take(rows)
        return Rows(first_number + kept, start + bounds[kept], filled)

    def _cut_off(self, number: int, sign: str) -> UnreadableFileError:
        return UnreadableFileError(
            f"{self._file_name}, row {number:,}: the file is cut off (truncated) in mid-row: "
            f"{sign}. Download it again."
        )

    def cells(self, row: bytes) -> list[str]:
        return self.cells_of_rows(row)[0]

    def cells_of_rows(self, text: bytes | pa.Buffer) -> list[list[str]]:
        """Parse with Python, which is slow, and takes rows of any number of cells."""
        lines = io.StringIO(str(text, "utf-8"), newline="")
        return list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True))

    def columns(
        self, text: bytes | pa.Buffer, rows: int, width: int, wanted: Collection[int]
    ) -> dict[int, pa.Array] | None:
        """Parse the `wanted` columns with Arrow. None unless each row has `width` cells."""
        if self._has_padded_quote:
            text = without_padding(text, self.separator)
        names = [str(index) for index in wanted]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(text) + 1,
                    column_names=list(map(str, range(width))),
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != rows:
            return None
        # Combining copies even a single chunk.
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        return dict(zip(wanted, columns, strict=True))
