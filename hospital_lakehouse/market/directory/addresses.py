"""US addresses, as hospitals type them on one line."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from hospital_lakehouse.market.directory.names import normal_case, words_of
from hospital_lakehouse.market.directory.zip_codes import locate
from hospital_lakehouse.readers.envelope import STATES

_STATE = STATES.replace(" ", "|")
# A state's code shows where one address ends and another starts, and that 2557 is a ZIP code.
_AFTER_STATE = re.compile(
    rf"\b({_STATE})\b[ ,.]*(\d{{4,5}})(?:[- ]?\d{{4}})?(?!\d)(?=\s*(?:[,.]|$|US|\d))", re.I
)
_LAST_ZIP = re.compile(r"(?<=[ ,])(\d{5})(?:[- ]?\d{4})?[ ,.]*(?:USA?|United States)?\.?$", re.I)
_LAST_STATE = re.compile(rf"[ ,]({_STATE})[ ,.]*$")
_CITY = re.compile(r"[^\W\d_][^\d,]*")

_NUMBERS = words_of("one two three four five six seven eight nine ten")
_ORDINALS = words_of("first second third fourth fifth sixth seventh eighth ninth tenth")
_IN_DIGITS = {word: str(n) for words in (_NUMBERS, _ORDINALS) for n, word in enumerate(words, 1)}
_BEFORE_OTHER_NUMBERS = words_of("box bldg building floor highway hwy route rt ste suite unit")
_DIRECTIONS = words_of(
    "n s e w ne nw se sw no so north south east west northeast northwest southeast southwest"
)
_STREET_TYPES = words_of(
    "av ave avenue blvd boulevard cir circle court ct dr drive expressway expy freeway fwy highway "
    "hwy lane ln loop parkway pike pkwy pl place plaza plz rd road route rt st street ter terrace "
    "trail trl way"
)
_FILLERS = {*_DIRECTIONS, *_STREET_TYPES, "saint", "state", "the", "us", "u"}


class Address(NamedTuple):
    street: str
    """All that comes before the state, so the city too."""
    state: str | None
    zip_code: str | None

    def place(self) -> tuple[str | None, str | None]:
        """The city and the state. The ZIP code settles what the punctuation leaves open."""
        _, comma, last = self.street.rpartition(",")
        words = words_of(last)
        is_city = comma and _CITY.fullmatch(last.strip()) and len(words) <= 3
        city = normal_case(last) if is_city else None
        if (city and self.state) or not (located := locate(self.zip_code)):
            return city, self.state
        if self.state not in (None, located.state):
            return city, self.state
        named = (each for each in located.cities if mentions(self.street, each))
        return normal_case(next(named, located.cities[0])), located.state


def parse_addresses(texts: list[str]) -> list[Address]:
    """One text may hold several addresses."""
    addresses = []
    for text in (part.strip() for each in texts for part in re.split(r"[|;]", each)):
        start = 0
        for end in _AFTER_STATE.finditer(text):
            street = text[start : end.start()].strip(" ,.")
            addresses.append(Address(street, end[1].upper(), end[2].zfill(5)))
            start = end.end()
        if text and not start:
            zip_code, state = _LAST_ZIP.search(text), _LAST_STATE.search(text)
            last = zip_code or state
            street = text[: last.start() if last else None].strip(" ,.")
            addresses.append(Address(street, state and state[1], zip_code and zip_code[1]))
    return list(dict.fromkeys(addresses))


def five_digits(zip_code: str) -> str | None:
    """Of a ZIP code or ZIP+4 in a table, which may have lost its leading zeros."""
    digits = re.sub(r"[^0-9]", "", zip_code.removesuffix(".0"))
    return digits.zfill(5 if len(digits) <= 5 else 9)[:5] if 3 <= len(digits) <= 9 else None


def mentions(text: str, city: str) -> bool:
    return f" {' '.join(words_of(city))} " in f" {' '.join(words_of(text))} "


@cache
def street_keys(street: str) -> frozenset[tuple[str, str]]:
    """The house number with each word of the street's name. Two spellings share at least one."""
    keys: set[tuple[str, str]] = set()
    for part in re.split(r"[,/]", street):
        words = words_of(part)
        for at, (before, word) in enumerate(pairwise(["", *words]), 1):
            number = _IN_DIGITS[word] if word in _NUMBERS else word
            if re.fullmatch(r"[nsew]?\d+[a-z]?", number) and before not in _BEFORE_OTHER_NUMBERS:
                keys.update((number, name) for name in _street_name(words[at:]))
                break
    return frozenset(keys)


def _street_name(words: list[str]) -> list[str]:
    """Up to the type of street. Where there is nothing else, as in `North Ave`, the direction."""
    name: list[str] = []
    for word in words[:4]:
        if word in _STREET_TYPES and name:
            break
        if word not in _FILLERS:
            name.append(_IN_DIGITS.get(word) or re.sub(r"(?<=\d)(st|nd|rd|th)$", "", word))
    directions = [word[0] for word in words[:1] if word in _DIRECTIONS]
    is_named_for_direction = directions and words[1:2] and words[1] in _STREET_TYPES
    return name + directions if is_named_for_direction else name
