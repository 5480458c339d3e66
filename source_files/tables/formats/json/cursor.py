"""Walks a JSON document of any size, and holds one value of it at a time."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from source_files.errors import LimitError, SourceError
from source_files.tables.options import MAX_RECORD_BYTES

_SPACE = re.compile(r"[\s\x1e\x1a\0\ufeff]*")
# A number or a word that ends this near the end of the text may go on in the next block.
_MARGIN = 64


def _keeping_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for position, (key, value) in enumerate(pairs, 1):
            while key in members:
                key = f"{key}_{position}"
            members[key] = value
    return members


_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_constant=str, strict=False, object_pairs_hook=_keeping_repeated_keys
)


class JsonCursor:
    def __init__(self, name: str, blocks: Iterator[bytes]) -> None:
        self._name = name
        self._blocks = blocks
        self._text = ""
        self._position = 0
        self._lines_dropped = 0

    def peek(self) -> str:
        """The first character of what comes next, or "" at the end."""
        while True:
            if space := _SPACE.match(self._text, self._position):
                self._position = space.end()
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                may_go_on = error.pos > len(self._text) - _MARGIN or "Unterminated" in error.msg
                if not (may_go_on and self._read_more()):
                    raise self.error(error.msg.removesuffix(" at"), error.pos) from None
            except (RecursionError, ValueError, ArithmeticError):
                raise LimitError(
                    f"{self._place(self._position)}: a value is nested too deeply, "
                    "or a number has thousands of digits"
                ) from None
            else:
                if end < len(self._text) - _MARGIN or not self._read_more():
                    self._position = end
                    return value

    def is_one_of_many(self) -> bool:
        """Whether the next value is a short one with others after it, as in JSON Lines."""
        self.peek()
        self._read_more()
        try:
            _, end = _DECODER.raw_decode(self._text, self._position)
        except (RecursionError, ValueError, ArithmeticError):
            return False
        return self._text[end:].lstrip(", \t\r\n\x1e").startswith(("{", "["))

    def sequence(self) -> Iterator[Any]:
        """Every remaining value."""
        while self.peek():
            yield self.value()
            if self.peek() == ",":
                self._position += 1

    def elements(self) -> Iterator[Any]:
        """The values of the array that starts here."""
        return (self.value() for _ in self._entries("]"))

    def keys(self) -> Iterator[str]:
        """The keys of the object that starts here. After each, the caller takes its value."""
        for _ in self._entries("}"):
            if self.peek() != '"':
                raise self.error("Expecting a key in double quotes")
            key = self.value()
            self._expect(":")
            yield key

    def error(self, cause: str, position: int | None = None) -> SourceError:
        position = self._position if position is None else position
        if position >= len(self._text.rstrip()):
            cause = "the file is cut off"
        return SourceError(f"{self._place(position)}: not valid JSON: {cause}")

    def _entries(self, closer: str) -> Iterator[None]:
        self._position += 1
        while self.peek() != closer:
            yield
            if self.peek() != closer:
                self._expect(",")
        self._position += 1

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.error(f"Expecting {character!r}")
        self._position += 1

    def _place(self, position: int) -> str:
        line = self._lines_dropped + self._text.count("\n", 0, position) + 1
        return f"{self._name}, line {line:,}"

    def _read_more(self) -> bool:
        """Double what is held, so that a long value is not parsed again for every block."""
        held = len(self._text) - self._position
        if held > MAX_RECORD_BYTES:
            place = self._place(self._position)
            raise LimitError(f"{place}: one record is longer than {MAX_RECORD_BYTES:,} bytes")
        more = bytearray()
        while len(more) <= held and (block := next(self._blocks, None)) is not None:
            more += block
        if more:
            self._lines_dropped += self._text.count("\n", 0, self._position)
            self._text, self._position = self._text[self._position :] + more.decode(), 0
        return bool(more)
