"""Find where the rows of CSV text end, without a look at each byte from Python.

Quotes come in runs, and only a run of odd length can open or close a cell. One at the start of a
cell does either. After any other no cell is open: it closed one, or is text, as in 3.5".
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hospital_lakehouse.readers.batches import Flags, Numbers, ordinals_within

_QUOTE, _SPACE, _RETURN, _NEWLINE = b'" \r\n'
# A mask of this size stays in the processor's cache, and its memory is used again.
_CACHED_BYTES = 1 << 20


class Scan(NamedTuple):
    ends: Numbers
    """The offset after each line end that stands outside quotes."""
    is_left_open: bool
    has_padded_quote: bool
    """Whether a cell may begin with spaces and then a quote."""


class _Quotes:
    """The runs of quotes in some text that begins at the start of a row."""

    def __init__(self, text: NDArray[np.uint8], separator: str) -> None:
        self.runs, is_odd = _quote_runs(text)
        self.leads = _spaces_start(self.runs, text)
        before = np.where(self.leads > 0, text[self.leads - 1], _NEWLINE)
        starts_cell = (before == ord(separator)) | (before == _NEWLINE) | (before == _RETURN)
        self.is_padded = starts_cell & (self.leads < self.runs)
        self._odd_runs = self.runs[is_odd]
        self._closers = np.append(-1, np.flatnonzero(~starts_cell[is_odd]))

    def enclose(self, offsets: Numbers) -> Flags:
        """Whether a quoted cell is open at each offset."""
        passed = np.searchsorted(self._odd_runs, offsets)
        # No cell is open after an odd run in mid-cell. Each odd run since opened or closed one.
        last_closer = self._closers[np.searchsorted(self._closers, passed) - 1]
        return (passed - last_closer - 1) % 2 == 1


def scan(block: bytes, separator: str) -> Scan:
    """`block` begins at the start of a row."""
    text = np.frombuffer(block, np.uint8)
    quotes, line_ends = _Quotes(text, separator), _line_ends(block, text)
    is_inside = quotes.enclose(np.append(line_ends, len(text)))
    return Scan(line_ends[~is_inside[:-1]] + 1, bool(is_inside[-1]), quotes.is_padded.any())


def without_padding(rows: bytes | pa.Buffer, separator: str) -> pa.Buffer:
    """The rows without the spaces before an opening quote, which Arrow would then take for text."""
    text = np.frombuffer(rows, np.uint8)
    quotes = _Quotes(text, separator)
    starts, ends = quotes.leads[quotes.is_padded], quotes.runs[quotes.is_padded]
    opens = ~quotes.enclose(ends)
    lengths = (ends - starts)[opens]
    spaces = np.repeat(starts[opens], lengths) + ordinals_within(lengths)
    return pa.py_buffer(np.delete(text, spaces))


def _spaces_start(offsets: Numbers, text: NDArray[np.uint8]) -> Numbers:
    """Where the spaces before each offset start. Without any, that is the offset itself."""
    starts = offsets - ((offsets > 0) & (text[offsets - 1] == _SPACE))
    several = np.flatnonzero((starts > 0) & (text[starts - 1] == _SPACE))
    if len(several):
        is_space = text == _SPACE
        firsts = np.flatnonzero(is_space & ~np.append(False, is_space[:-1]))
        starts[several] = firsts[np.searchsorted(firsts, starts[several]) - 1]
    return starts


def _quote_runs(text: NDArray[np.uint8]) -> tuple[Numbers, NDArray[np.bool_] | slice]:
    """Where each run starts, and which runs are odd."""
    quotes = _offsets_of(_QUOTE, text)
    follows_quote = text[quotes - 1] == _QUOTE
    follows_quote[:1] = False
    if not follows_quote.any():
        return quotes, slice(None)
    firsts = np.flatnonzero(~follows_quote)
    return quotes[firsts], np.diff(firsts, append=len(quotes)) & 1 == 1


def _line_ends(block: bytes, text: NDArray[np.uint8]) -> Numbers:
    """A return at the very end is none yet, since a newline may follow in the next block."""
    newlines = _offsets_of(_NEWLINE, text)
    if b"\r" not in block:
        return newlines
    returns = _offsets_of(_RETURN, text[:-1])
    return np.sort(np.append(newlines, returns[text[returns + 1] != _NEWLINE]))


def _offsets_of(byte: int, text: NDArray[np.uint8]) -> Numbers:
    starts = range(0, len(text) or 1, _CACHED_BYTES)
    return np.concatenate([np.flatnonzero(text[s : s + _CACHED_BYTES] == byte) + s for s in starts])
