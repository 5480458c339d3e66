"""Find where the rows of CSV text end, without a look at each byte from Python.

A line end closes a row unless it is inside a quoted cell, and the quotes alone tell that:

1. Adjacent quotes form a run. A run of even length, such as the escape `""`, changes nothing.
2. An odd run at the start of a cell toggles: it opens a quoted cell, or closes the open one.
3. An odd run anywhere else resets: it closes the open cell, or is plain text, as in 3.5".

So a cell is open wherever the number of toggles since the last reset is odd.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hospital_lakehouse.readers.batches import Flags, Numbers, ordinals_within

_QUOTE, _SPACE, _RETURN, _NEWLINE = b'" \r\n'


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
        self.padding_starts = _spaces_start(self.runs, text)
        before = np.where(self.padding_starts > 0, text[self.padding_starts - 1], _NEWLINE)
        starts_cell = (before == ord(separator)) | (before == _NEWLINE) | (before == _RETURN)
        self.is_padded = starts_cell & (self.padding_starts < self.runs)
        self._odd_runs = self.runs[is_odd]
        # As indexes of odd runs. The start of the text counts as a reset too.
        self._resets = np.append(-1, np.flatnonzero(~starts_cell[is_odd]))

    def enclose(self, offsets: Numbers) -> Flags:
        """Whether a quoted cell is open at each offset."""
        runs_before = np.searchsorted(self._odd_runs, offsets)
        last_reset = self._resets[np.searchsorted(self._resets, runs_before) - 1]
        toggles = runs_before - last_reset - 1
        return toggles % 2 == 1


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
    starts, ends = quotes.padding_starts[quotes.is_padded], quotes.runs[quotes.is_padded]
    opens = ~quotes.enclose(ends)
    lengths = (ends - starts)[opens]
    spaces = np.repeat(starts[opens], lengths) + ordinals_within(lengths)
    return pa.py_buffer(np.delete(text, spaces))


def _spaces_start(offsets: Numbers, text: NDArray[np.uint8]) -> Numbers:
    """Where the spaces before each offset start. Without any, that is the offset itself."""
    # One space is the usual padding, and can be found without a pass over the text.
    starts = offsets - ((offsets > 0) & (text[offsets - 1] == _SPACE))
    several = np.flatnonzero((starts > 0) & (text[starts - 1] == _SPACE))
    if len(several):
        is_space = text == _SPACE
        firsts = np.flatnonzero(is_space & ~np.append(False, is_space[:-1]))
        starts[several] = firsts[np.searchsorted(firsts, starts[several]) - 1]
    return starts


def _quote_runs(text: NDArray[np.uint8]) -> tuple[Numbers, NDArray[np.bool_] | slice]:
    """Where each run of quotes starts, and an index that selects those of odd length."""
    quotes = np.flatnonzero(text == _QUOTE)
    follows_quote = text[quotes - 1] == _QUOTE
    follows_quote[:1] = False
    if not follows_quote.any():
        return quotes, slice(None)
    firsts = np.flatnonzero(~follows_quote)
    return quotes[firsts], np.diff(firsts, append=len(quotes)) % 2 == 1


def _line_ends(block: bytes, text: NDArray[np.uint8]) -> Numbers:
    """Offsets of each LF and each lone CR. A final CR waits: the next block may open with LF."""
    newlines = np.flatnonzero(text == _NEWLINE)
    if b"\r" not in block:
        return newlines
    returns = np.flatnonzero(text[:-1] == _RETURN)
    return np.sort(np.append(newlines, returns[text[returns + 1] != _NEWLINE]))
