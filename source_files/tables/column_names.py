"""Headers become distinct column names, which depend on the headers and not on their order."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from source_files.decode import without_accents
from source_files.tables.notes import Note, NoteKind
from source_files.tables.options import ReadOptions

_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
_GAPS = re.compile(r"[\W_]+")
_WORDS_FOR_SIGNS = str.maketrans({
    "%": " pct ", "‰": " per mille ", "#": " num ", "$": " dollar ", "€": " euro ", "£": " pound ",
    "+": " plus ", "<": " lt ", ">": " gt ", "≤": " le ", "≥": " ge ", "=": " eq ",
})  # fmt: skip
_DIGEST_CHARACTERS = 6
_TAIL_CHARACTERS = 18


class HeaderKey(NamedTuple):
    """What tells a column from the others in its table, and finds it in another version."""

    header: str
    after: str = ""
    """For a header that repeats, as in `Men, %, Women, %`: the header before it."""
    number: int = 0
    """For a header that is blank, its position. For one that repeats in any other way, its turn."""

    @property
    def in_words(self) -> str:
        return f"{self.header} after {self.after}" if self.after else self.header


def column_names(headers: Sequence[str], options: ReadOptions) -> tuple[list[str], list[Note]]:
    """A name for each header: the stated one, or else the earlier version's, or else a new one."""
    headings = headings_of(headers)
    earlier = options.earlier.get(options.part, ())
    names = _Names(options)
    for heading, stated in zip(headings, options.field_names, strict=False):
        names.give(heading, plain_name(stated) or "column")
    if earlier:
        keys = headings_of([column.header for column in earlier])
        earlier_names = {key: c.name for key, c in zip(keys, earlier, strict=True) if key.header}
        for heading in headings:
            names.offer(heading, earlier_names.get(heading, ""))
    names.derive(headings)

    notes = []
    was_called = {column.name: column.header for column in earlier}
    for heading in headings[len(options.field_names) :]:
        name, header = names.given[heading], heading.header
        if header and heading.number > 1:
            notes.append(NoteKind.REPEATED_HEADER.of(header, column=name))
        elif (before := was_called.get(name)) and full_name(before) != full_name(header):
            notes.append(NoteKind.NAME_REUSED.of(header, before, column=name))
    return [names.given[heading] for heading in headings], notes


@lru_cache(maxsize=4096)
def plain_name(header: str) -> str:
    """The header in lower case, without accents, and with `_` for punctuation."""
    name = without_accents(header).casefold()
    if not _PLAIN.fullmatch(name):
        name = _GAPS.sub("_", unicodedata.normalize("NFC", name)).strip("_")
    return f"c_{name}" if name[:1].isdigit() else name


def headings_of(headers: Sequence[str]) -> list[HeaderKey]:
    if all(headers) and len(set(headers)) == len(headers):
        return [HeaderKey(header, number=1) for header in headers]
    counts = Counter(headers)
    follows: defaultdict[str, list[str]] = defaultdict(list)
    last_unique = ""
    for header in filter(None, headers):
        if counts[header] == 1:
            last_unique = header
        else:
            follows[header].append(last_unique)
    told_apart = {h for h, before in follows.items() if len(set(before) - {""}) == len(before)}
    headings, turns = [], Counter[str]()
    for position, header in enumerate(headers, 1):
        turns[header] += 1
        if not header:
            headings.append(HeaderKey("", number=position))
        elif header in told_apart:
            headings.append(HeaderKey(header, after=follows[header][turns[header] - 1]))
        else:
            headings.append(HeaderKey(header, number=turns[header]))
    return headings


class _Names:
    def __init__(self, options: ReadOptions) -> None:
        self.given: dict[HeaderKey, str] = {}
        self._taken = set(options.reserved_names)
        self._reserved = options.reserved_names
        self._size = options.max_name_bytes
        self._last_numbers: Counter[str] = Counter()

    def offer(self, heading: HeaderKey, name: str) -> None:
        """Give the name if it is free, and the column has none yet."""
        if name and heading not in self.given and name not in self._taken:
            self.given[heading] = name
            self._taken.add(name)

    def give(self, heading: HeaderKey, name: str) -> None:
        """Give the name, with `_2`, `_3` and so on if it is taken."""
        self.offer(heading, _cut(name, self._size))
        while heading not in self.given:
            self._last_numbers[name] += 1
            suffix = f"_{self._last_numbers[name] + 1}"
            self.offer(heading, _cut(name, self._size - len(suffix)) + suffix)

    def derive(self, headings: Sequence[HeaderKey]) -> None:
        """Each round is more explicit than the last, and names the columns that it tells apart."""
        firsts = [heading for heading in headings if heading.header and heading.number < 2]
        for spell in (self._plainly, self._with_signs, self._with_digest):
            if len(self.given) == len(headings):
                return
            rivals: defaultdict[str, list[HeaderKey]] = defaultdict(list)
            for heading in firsts:
                if heading not in self.given:
                    rivals[spell(heading)].append(heading)
            for name, group in rivals.items():
                winners = _closest(name, group)
                if len(winners) == 1 and name in self._reserved:
                    self.give(winners[0], name)
                elif len(winners) == 1:
                    self.offer(winners[0], name)
        for heading in headings:
            if heading not in self.given:
                first = self.given.get(heading._replace(number=1)) if heading.header else None
                self.give(
                    heading, first or plain_name(heading.header) or f"column_{heading.number}"
                )

    def _plainly(self, heading: HeaderKey) -> str:
        return "" if heading.after else _cut(plain_name(heading.header), self._size)

    def _with_signs(self, heading: HeaderKey) -> str:
        name = full_name(heading.in_words)
        return name if len(name.encode()) <= self._size else ""

    def _with_digest(self, heading: HeaderKey) -> str:
        """Long headers mostly differ at their ends, so a name that is cut keeps its last words."""
        name = full_name(heading.in_words) or "column"
        digest = hashlib.sha256(f"{heading.header}\n{heading.after}".encode()).hexdigest()
        ending = f"_{digest[:_DIGEST_CHARACTERS]}"
        if len((name + ending).encode()) > self._size:
            last_words = _cut(name[::-1], _TAIL_CHARACTERS)[::-1].split("_", 1)[-1]
            ending = f"_{last_words}{ending}"
        return _cut(name, self._size - len(ending.encode())).rstrip("_") + ending


def _closest(name: str, rivals: list[HeaderKey]) -> list[HeaderKey]:
    """Of the headers that want one name, those that lose least: `Cases`, and not `Cases (%)`."""
    if len(rivals) == 1:
        return rivals
    exact = [heading for heading in rivals if heading.header == name]
    return exact or [heading for heading in rivals if full_name(heading.header) == name]


def full_name(header: str) -> str:
    """The plain name, with words for the signs that it would lose."""
    return plain_name(header.translate(_WORDS_FOR_SIGNS))


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")
