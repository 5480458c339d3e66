"""Split a JSON price file of any size into its envelope and small runs of whole items.

One pass finds where `standard_charge_information` can be cut, and keeps everything outside it.
So the envelope and the modifiers are known before the first item is read, wherever they stand.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NoReturn

import msgspec
import numpy as np

from hospital_lakehouse.errors import UnreadableFileError
from hospital_lakehouse.readers.json.scan import Brackets, brackets
from hospital_lakehouse.readers.json.tables import EXACT_TEXTS
from hospital_lakehouse.readers.limits import MAX_ELEMENT_BYTES, MAX_ENVELOPE_BYTES, MAX_JSON_DEPTH
from source_files.decode import open_utf8, utf8_blocks
from source_files.streams import blocks_of
from source_files.unpack import SourceFile

ITEMS_KEY = "standard_charge_information"

_ENDS_WITH_ITEMS_KEY = re.compile(rb'" *%s *"\s*:\s*\[\Z' % ITEMS_KEY.encode(), re.IGNORECASE)
_SYNTAX_ERROR = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
# A run after the first opens with a comma, so an element is put before it and then dropped.
_FIRST, _LATER = b"[", b"[{}"


class Outline:
    def __init__(self, file: SourceFile, encoding: str) -> None:
        self._file = file
        self._encoding = encoding
        self._outside = bytearray()
        self._cuts: list[int] = []
        self._in_items = False
        self._size = 0
        for found in brackets(utf8_blocks(file, encoding)):
            self._require_shallow(found)
            self._take(found)
            self._require_short()
        self.fields = self._top_level_fields()

    def runs(self, decoder: msgspec.json.Decoder[Any]) -> Iterator[tuple[list[Any], bytes, float]]:
        """Each run's decoded items, the JSON array they came from, and the share read so far."""
        with open_utf8(self._file, self._encoding) as stream:
            stream.seek(self._cuts[0])
            for start, end in pairwise(self._cuts):
                opening = _FIRST if start == self._cuts[0] else _LATER
                array = b"".join([opening, stream.read(end - start), b"]"])
                try:
                    elements = decoder.decode(array)
                except msgspec.DecodeError:
                    self._require_valid_so_far(array, start - len(opening))
                    raise self._error(end, "not valid JSON: an item does not end") from None
                if opening is _LATER:
                    del elements[0]
                if elements:
                    yield elements, array, end / max(end, self._size)

    def _take(self, found: Brackets) -> None:
        """Keep the block's text outside the array of items, and note where to cut inside it."""
        block, positions, opens, depths = found
        kept_from = 0
        # The brackets around a top-level field's value: one opens level 2, and one returns to 1.
        for position in positions[depths == np.where(opens, 2, 1)].tolist():
            if self._in_items:
                self._cuts.append(self._size + position)
                self._in_items, kept_from = False, position
            elif block[position] == ord("["):
                self._outside += block[kept_from : position + 1]
                kept_from = position + 1
                if _ENDS_WITH_ITEMS_KEY.search(self._outside[-1000:]):
                    self._begin_items(self._size + kept_from)
        item_ends = positions[~opens & (depths == 2) & (positions >= kept_from)]
        if not self._in_items:
            self._outside += block[kept_from:]
        elif len(item_ends):
            self._cuts.append(self._size + int(item_ends[-1]) + 1)
        self._size += len(block)

    def _begin_items(self, offset: int) -> None:
        if self._cuts:
            self._refuse(offset, f"{ITEMS_KEY} appears a second time; a file holds one hospital")
        self._cuts.append(offset)
        self._in_items = True

    def _require_shallow(self, found: Brackets) -> None:
        too_deep = found.positions[found.depths > MAX_JSON_DEPTH]
        if len(too_deep):
            offset = self._size + int(too_deep[0])
            self._refuse(offset, f"the JSON is nested over the limit of {MAX_JSON_DEPTH} levels")

    def _require_short(self) -> None:
        if self._in_items and self._size - self._cuts[-1] > MAX_ELEMENT_BYTES:
            limit = MAX_ELEMENT_BYTES >> 20
            self._refuse(self._cuts[-1], f"an item is longer than the limit of {limit} MB")
        if len(self._outside) > MAX_ENVELOPE_BYTES:
            limit = MAX_ENVELOPE_BYTES >> 20
            self._refuse(0, f"not a CMS template: over {limit} MB stand outside {ITEMS_KEY}")

    def _top_level_fields(self) -> dict[str, msgspec.Raw]:
        if not self._outside.lstrip().startswith(b"{"):
            self._refuse(0, "not a CMS template: the JSON is not an object")
        try:
            fields = msgspec.json.decode(self._outside, type=dict[str, msgspec.Raw])
        except msgspec.DecodeError:
            self._refuse(self._size, "the JSON is cut off (truncated); download it again")
        if not self._cuts:
            keys = ", ".join(list(fields)[:8])[:200] or "none"
            self._refuse(0, f"not a CMS template: it has no {ITEMS_KEY} array. Its keys: {keys}")
        return fields

    def _refuse(self, offset: int, cause: str) -> NoReturn:
        """Raise, but name any earlier syntax error first: a stray quote misleads the scan."""
        before = self._cuts[0] if self._cuts else len(self._outside)
        self._require_valid_so_far(self._outside[:before], 0)
        if self._cuts:
            items_end = max(self._size, self._cuts[-1]) if self._in_items else self._cuts[-1]
            self._require_valid_items(items_end)
            self._require_valid_so_far(self._outside, items_end - before)
        raise self._error(offset, cause)

    def _require_valid_items(self, end: int) -> None:
        for _ in self.runs(EXACT_TEXTS):  # raises at the first run that is malformed
            pass
        with open_utf8(self._file, self._encoding) as stream:
            opening = _FIRST if len(self._cuts) == 1 else _LATER
            stream.seek(self._cuts[-1])
            unfinished = opening + stream.read(end - self._cuts[-1])
        self._require_valid_so_far(unfinished, self._cuts[-1] - len(opening))

    def _require_valid_so_far(self, text: bytes | bytearray, offset: int) -> None:
        try:
            msgspec.json.decode(text, type=msgspec.Raw)
        except msgspec.DecodeError as error:
            if malformed := _SYNTAX_ERROR.match(str(error)):
                cause = f"not valid JSON: {malformed[1]}"
                raise self._error(offset + int(malformed[2]), cause) from None

    def _error(self, offset: int, cause: str) -> UnreadableFileError:
        line, column, left = 1, 1, offset
        with open_utf8(self._file, self._encoding) as stream:
            for block in blocks_of(stream):
                head, left = block[:left], left - len(block)
                line += head.count(b"\n")
                column = len(head) - head.rfind(b"\n") if b"\n" in head else column + len(head)
                if left <= 0:
                    break
        place = f"line {line:,}, column {column:,} (byte {offset:,})"
        return UnreadableFileError(f"{self._file.name}, {place}: {cause}.")
