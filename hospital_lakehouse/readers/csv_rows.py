"""Split CSV text into its exact rows, and rows into cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.limits import MAX_ROW_BYTES

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))

# A row without its line end. The pattern stops only at quotes, which is what makes it quick.
_CELLS = rb"""
    (?:
        (?: SEPARATOR++ | (?<![^SEPARATOR\r\n]) ) "[^"]*+ (?:""[^"]*+)*+ "  # a quoted cell
      | [^"\r\n]++ (?![^\r\n])                                           # the rest has no quote
      | [^"\r\n]* SEPARATOR (?=[ ]*+")                                   # up to a quoted cell
      | (?<![^SEPARATOR\r\n]) [ ]++ "[^"]*+ (?:""[^"]*+)*+ "             # one after spaces
      | (?! (?<![^SEPARATOR\r\n]) [ ]*+") [^"\r\n]*+ "                   # 3.5" is text
    )*+
"""


class Rows(NamedTuple):
    """Rows that are not blank."""

    numbers: NDArray[np.int64]
    """They count from 1, and blank rows too, as in a spreadsheet."""
    starts: NDArray[np.int64]
    """Where each begins in the text."""
    texts: list[bytes]
    """Each with its line end, which only the file's last may lack."""


class Dialect:
    def __init__(self, separator: str, file_name: str) -> None:
        self.separator = separator
        self._file_name = file_name
        self._filler = f'{separator}" \t\r\n'.encode()
        cells = _CELLS.replace(b"SEPARATOR", re.escape(separator).encode())
        self._row_or_rest = re.compile(cells + rb"(?:\r\n?|\n) | .+", re.DOTALL | re.VERBOSE)
        self._closed_row = re.compile(cells + rb"[\r\n]*", re.VERBOSE)

    def split(self, blocks: Iterable[bytes]) -> Iterator[Rows]:
        number, start, rest = 1, 0, b""
        for block in blocks:
            size = len(rest) + len(block)
            # The last row may go on in the next block, if only by the \n of a \r\n.
            *texts, rest = self._row_or_rest.findall(rest + block)
            yield self._filled(number, start, texts)
            number, start = number + len(texts), start + size - len(rest)
            if len(rest) > MAX_ROW_BYTES:
                raise UnreadableFileError(
                    f"{self._file_name}, row {number:,}: the row is longer than the limit of "
                    f"{MAX_ROW_BYTES >> 20} MB. A quote may be open that is never closed."
                )
        if not self._closed_row.fullmatch(rest):
            raise self._cut_off(number, "a quoted cell is never closed")
        yield self._filled(number, start, [rest])

    def require_whole(self, text: bytes, number: int, width: int) -> None:
        """A row without a line end is the file's last, and must have all of its cells."""
        if not text.endswith((b"\n", b"\r")) and (found := len(self.cells(text))) < width:
            raise self._cut_off(number, f"it has {found} of {width} cells")

    def _filled(self, first_number: int, start: int, texts: list[bytes]) -> Rows:
        filled = list(map(bool, map(bytes.lstrip, texts, repeat(self._filler))))
        starts = np.cumsum([start, *map(len, texts)])
        rows = np.flatnonzero(filled)
        return Rows(first_number + rows, starts[rows], list(compress(texts, filled)))

    def _cut_off(self, number: int, sign: str) -> UnreadableFileError:
        return UnreadableFileError(
            f"{self._file_name}, row {number:,}: the file is cut off (truncated) in mid-row: "
            f"{sign}. Download it again."
        )

    def cells(self, text: bytes) -> list[str]:
        """One row's cells."""
        return self.cells_of_rows(text)[0]

    def cells_of_rows(self, text: bytes) -> list[list[str]]:
        """Slow, and takes rows of any length."""
        rows = map(bytes.decode, self._row_or_rest.findall(text))
        return [
            next(csv.reader([row], delimiter=self.separator, skipinitialspace=True)) for row in rows
        ]

    def columns(
        self, text: bytes, rows: int, width: int, wanted: Collection[int]
    ) -> dict[int, pa.Array] | None:
        """Fast, and gives None unless each row has `width` cells, with no space before a quote."""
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
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if len(table) != rows or (b' "' in text and any(map(_has_padded_quote, columns))):
            return None
        return dict(zip(wanted, columns, strict=True))


def _has_padded_quote(column: pa.Array) -> bool:
    if column.null_count == len(column) or not pc.starts_with(column, " ").true_count:
        return False
    return pc.match_substring_regex(column, '^ +"').true_count > 0
