"""Find where the rows of CSV text end, without a look at each byte from Python.

Quotes come in runs, and only a run of odd length can open or close a cell. One at the start of a
cell does either. After any other no cell is open: it closed one, or is text, as in 3.5".
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hospital_lakehouse.readers.batches import Numbers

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
    before, padded = _bytes_before(runs, text)
    starts_cell = (before == ord(separator)) | (before == _NEWLINE) | (before == _RETURN)

    # For each line end, and for the block's end: how many odd runs stand before it.
    line_ends = _line_ends(block, text)
    passed = np.searchsorted(runs[is_odd], np.append(line_ends, len(text)))
    # No cell is open after an odd run in mid-cell. Each odd run since then opened or closed one.
    closers = np.append(-1, np.flatnonzero(~starts_cell[is_odd]))
    last_closer = closers[np.searchsorted(closers, passed) - 1]
    is_inside = (passed - last_closer - 1) % 2 == 1
    return Scan(line_ends[~is_inside[:-1]] + 1, bool(is_inside[-1]), starts_cell[padded].any())


def _bytes_before(runs: Numbers, text: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], Numbers]:
    """The byte before each run, spaces aside, and which runs have spaces before them."""
    before = np.where(runs > 0, text[runs - 1], _NEWLINE)
    padded = np.flatnonzero(before == _SPACE)
    if len(padded):
        # Where each stretch of spaces starts. A padded run follows the last that starts before it.
        is_space = text == _SPACE
        stretches = np.flatnonzero(is_space & ~np.append(False, is_space[:-1]))
        starts = stretches[np.searchsorted(stretches, runs[padded]) - 1]
        before[padded] = np.where(starts > 0, text[starts - 1], _NEWLINE)
    return before, padded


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
