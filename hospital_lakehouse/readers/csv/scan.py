"""Find where the rows of CSV text end, without a look at each byte from Python.

Quotes come in runs, and only a run of odd length can open or close a cell. One at the start of a
cell does either. After any other no cell is open: it closed one, or is text, as in 3.5".
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hospital_lakehouse.readers.reading import Numbers

_QUOTE, _SPACE, _RETURN, _NEWLINE = b'" \r\n'
# A mask of this size stays in the processor's cache, and its memory is used again.
_CACHED_BYTES = 1 << 20


class Scan(NamedTuple):
    ends: Numbers
    """The offset after each line end that stands outside quotes."""
    is_left_open: bool
    has_padded_quote: bool
    """Whether a cell may begin with spaces and then a quote."""


def scan(block: bytes, separator: str) -> Scan:
    """`block` begins at the start of a row."""
    text = np.frombuffer(block, np.uint8)
    runs, is_odd = _quote_runs(text)
    before = text[runs - 1]
    before[:1][runs[:1] == 0] = _NEWLINE
    padded = np.flatnonzero(before == _SPACE)
    since = np.where(padded, runs[padded - 1], 0).tolist()
    leads = (block[start:end] for start, end in zip(since, runs[padded].tolist(), strict=True))
    before[padded] = [(lead.rstrip(b" ") or b"\n")[-1] for lead in leads]
    starts_cell = (before == ord(separator)) | (before == _NEWLINE) | (before == _RETURN)

    line_ends = _line_ends(block, text)
    passed = np.searchsorted(runs[is_odd], np.append(line_ends, len(text)))
    closers = np.append(-1, np.flatnonzero(~starts_cell[is_odd]))
    since_closer = passed - closers[np.searchsorted(closers, passed) - 1] - 1
    is_inside = since_closer % 2 == 1
    return Scan(line_ends[~is_inside[:-1]] + 1, bool(is_inside[-1]), starts_cell[padded].any())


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
