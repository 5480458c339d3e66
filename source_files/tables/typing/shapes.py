"""The shape of a value is its text with every digit a 9, but for a leading 0.

A million numbers have a few dozen shapes, so plain Python can judge every row of a column.
"""

import re

import numpy as np
import pyarrow as pa

from source_files.tables.arrays import bytes_of, offsets_of, with_bytes

_NINES = bytes.maketrans(b"012345678", b"999999999")
_ZERO, _MINUS, _PLUS = b"0-+"


def shapes_of(values: pa.StringArray) -> pa.StringArray:
    text = bytes_of(values) + b"  "  # so that an empty last value has a first and a second byte
    data = np.frombuffer(text, np.uint8)
    shapes = np.frombuffer(bytearray(text).translate(_NINES), np.uint8)
    starts = offsets_of(values)[:-1].astype(np.intp)
    first = data.take(starts)
    starts += (first == _MINUS) | (first == _PLUS)
    shapes[starts[data.take(starts) == _ZERO]] = _ZERO
    if b"#" in text:  # the digit in #DIV/0! is part of a word
        shapes[[found.end() for found in re.finditer(rb"DIV/(?=0!)", text)]] = _ZERO
    return with_bytes(values, shapes)
