"""The contract on decoded text: it must not look as if it were read in the wrong encoding.

Any bytes make text in a one-byte encoding, so no decoder notices when UTF-8 or Big5 is read as
Windows-1252. ftfy flags nearly all the accented lines of such a file, and few of a sound one.
"""

import re
from dataclasses import dataclass
from itertools import chain, repeat

ONE_BYTE_ENCODINGS = ("cp125", "iso8859")  # how their names begin
MAX_GARBLED_SHARE = 1 / 3
# A verdict is given on this many lines at a time, so that a file which changes half-way is caught.
LINES_PER_VERDICT = 60
_LINES_PER_BLOCK = 15
_BYTES_BEFORE, _BYTES_AFTER = 20, 80
_MARK_NON_ASCII = bytes(128) + b"\1" * 128
_LINE_END = re.compile(rb"[\r\n]")
_TWO_NON_ASCII = re.compile(rb"[\x80-\xff]{2}")


@dataclass(frozen=True)
class Excerpt:
    """The part of a line around its first byte that is not ASCII."""

    offset: int
    content: bytes


class GarblingCheck:
    """Give it each block of a file that is not ASCII."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._excerpts: list[Excerpt] = []

    def add(self, block: bytes, offset: int) -> Excerpt | None:
        """The first garbled line, as soon as enough lines have been seen to tell."""
        marks, start = block.translate(_MARK_NON_ASCII), 0
        # The block's first few such lines are taken, and as many again from all over it.
        strides = chain(repeat(0, _LINES_PER_BLOCK), repeat(len(block) // _LINES_PER_BLOCK))
        while (found := marks.find(1, start)) >= 0:
            before = block[max(0, found - _BYTES_BEFORE) : found]
            after = _LINE_END.split(block[found : found + _BYTES_AFTER], maxsplit=1)[0]
            self._excerpts.append(Excerpt(offset + found, _LINE_END.split(before)[-1] + after))
            start = found + max(len(after), next(strides))
        if len(self._excerpts) < LINES_PER_VERDICT:
            return None
        verdict = self.verdict()
        # The next verdict overlaps this one, so that the last is not given on a line or two.
        del self._excerpts[: -LINES_PER_VERDICT // 2]
        return verdict

    def verdict(self) -> Excerpt | None:
        """The first garbled line of those seen lately, if too many of them are."""
        allowed = MAX_GARBLED_SHARE * len(self._excerpts)
        # Garbling takes two such bytes in a row. Most sound files end here, without loading ftfy.
        suspects = [each for each in self._excerpts if _TWO_NON_ASCII.search(each.content)]
        if len(suspects) <= allowed:
            return None
        from ftfy.badness import is_bad

        garbled = [x for x in suspects if is_bad(x.content.decode(self._encoding, "replace"))]
        return garbled[0] if len(garbled) > allowed else None
