"""Find the brackets and colons of JSON text that stand outside its strings, a block at a time.

Nothing is parsed here. With one bit for each byte, a running XOR of the quotes is set exactly
inside strings, and numpy computes that at about a gigabyte a second.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


class Brackets(NamedTuple):
    block: bytes
    positions: NDArray[np.intp]
    opens: NDArray[np.bool_]
    depths: NDArray[np.int64]
    """How many arrays and objects are open just after each bracket."""


def brackets(blocks: Iterable[bytes]) -> Iterator[Brackets]:
    in_string, depth = False, 0
    for block in _with_whole_escapes(blocks):
        text = np.frombuffer(block, np.uint8)
        inside = _inside_strings(block, in_string)
        folded = text | 0x20  # makes [ ] into { }
        positions = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
        is_quoted = (inside[positions // 8] >> (positions % 8)) & 1  # each bracket's own bit
        positions = positions[is_quoted == 0]
        opens = folded[positions] == ord("{")
        depths = depth + np.cumsum(np.where(opens, 1, -1))
        yield Brackets(block, positions, opens, depths)
        in_string = bool(inside[-1] >> 7)  # the last bit
        depth = int(depths[-1]) if len(depths) else depth


def count_keys(values: bytes) -> int:
    """How many keys some whole JSON values have between them, repeated ones included."""
    colons = _bits(np.frombuffer(values, np.uint8) == ord(":"))
    return int(np.bitwise_count(colons & ~_inside_strings(values, False)).sum())


def _with_whole_escapes(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same text, with no block ending between a backslash and what it escapes."""
    held = b""
    for block in blocks:
        block, held = held + block, b""
        if (len(block) - len(block.rstrip(b"\\"))) % 2:
            block, held = block[:-1], b"\\"
        if block:
            yield block
    if held:
        yield held + b" "


def _inside_strings(block: bytes, starts_inside: bool) -> Bytes:
    """One bit for each byte, set from a string's opening quote until its closing one."""
    text = np.frombuffer(block, np.uint8)
    quotes = text == ord('"')
    if b"\\" in block:
        quotes[_escaped(text)] = False
    words = _bits(quotes).view("<u8")
    # Six doubling shifts make each bit the XOR of all bits up to it in its 64-bit word.
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    # So a word's top bit says whether it has an odd number of quotes.
    is_odd = words >> 63
    begins_inside = np.bitwise_xor.accumulate(is_odd) ^ is_odd ^ int(starts_inside)
    words ^= -begins_inside  # -1 has every bit set, so this inverts a word that begins in a string
    return words.view(np.uint8)


def _escaped(text: Bytes) -> NDArray[np.intp]:
    """In a run of backslashes, the first, third and so on each escape the next byte."""
    slashes = np.flatnonzero(text == ord("\\"))
    run_starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
    return slashes[(slashes - run_starts) % 2 == 0] + 1


def _bits(mask: NDArray[np.bool_]) -> Bytes:
    """One bit for each entry, padded to whole 64-bit words."""
    packed = np.packbits(mask, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)])
