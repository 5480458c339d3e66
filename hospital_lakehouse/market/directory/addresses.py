"""US addresses, as hospitals type them on one line."""

import re
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from hospital_lakehouse.market.directory.names import normal_case, words_of
from hospital_lakehouse.market.directory.zip_codes import locate
from hospital_lakehouse.readers.envelope import STATES

_STATE = STATES.replace(" FM", "").replace(" ", "|")  # In an address, FM is a Texas farm road.
# Between two addresses is a separator, or else a ZIP code and then a house number.
_BETWEEN = re.compile(r"[|;]|(?:(?<=[ ,]\d{5})|(?<=\d{5}-\d{4}))[,\s]+(?=\d+ [A-Za-z])")
# Four digits are a ZIP code that has lost its zero only after a state's code.
_ENDING = re.compile(
    rf"(?:\b(?P<state>{_STATE})\b[ ,.]{{0,4}}(?P<zip>\d{{4,5}})?|(?<=[ ,])(?P<bare>\d{{5}}))"
    r"(?:[- ]{0,3}\d{4})?[ ,.]{0,4}(?:USA?|United States)?\.?$",
    re.IGNORECASE,
)
_HOUSE_NUMBER = re.compile(r"([nsew]?\d+)[a-z]?")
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
        text = f" {' '.join(words_of(self.street))} "
        named = (each for each in located.cities if f" {' '.join(words_of(each))} " in text)
        return normal_case(next(named, located.cities[0])), located.state


def parse_addresses(texts: list[str]) -> list[Address]:
    """One text may hold several addresses."""
    parts = (" ".join(part.split()) for text in texts for part in _BETWEEN.split(text))
    return list(dict.fromkeys(_parse(part) for part in parts if part))


def _parse(text: str) -> Address:
    ending = _ENDING.search(text)
    # `Ct` and `Ne` may end a street, so a state without a ZIP code must follow a comma.
    if not ending or not (ending["zip"] or ending["bare"] or "," in text[: ending.start()]):
        return Address(text, None, None)
    state, zip_code = ending["state"], ending["zip"] or ending["bare"]
    street = text[: ending.start()].strip(" ,.")
    return Address(street, state and state.upper(), zip_code and zip_code.zfill(5))


def five_digits(zip_code: str) -> str | None:
    """Of a ZIP code or ZIP+4 in a table, which may have lost its leading zeros."""
    digits = re.sub(r"[^0-9]", "", zip_code)
    return digits.zfill(5 if len(digits) <= 5 else 9)[:5] if 3 <= len(digits) <= 9 else None


@cache
def street_keys(street: str) -> frozenset[tuple[str, str]]:
    """The house number with each word of the street's name. Two spellings share at least one."""
    keys = {("box", number) for number in re.findall(r"\bbox\W*(\d+)", street, re.IGNORECASE)}
    for part in re.split(r"[,/]", street):
        words = words_of(part)
        for at, (before, word) in enumerate(pairwise(["", *words]), 1):
            number = _HOUSE_NUMBER.fullmatch(_IN_DIGITS[word] if word in _NUMBERS else word)
            if number and before not in _BEFORE_OTHER_NUMBERS:
                keys.update((number[1], name) for name in _street_name(words[at : at + 4]))
                break
    return frozenset(keys)


def _street_name(words: list[str]) -> list[str]:
    """The words up to the type of street. `North` and `State` count only as in `State Street`.

    The first two also count as one, since `La Grange` may be `LaGrange`.
    """
    name: list[str] = []
    fallback = []
    for word, following in pairwise([*words, ""]):
        if word in _STREET_TYPES and name:
            break
        if word not in _FILLERS:
            name.append(_IN_DIGITS.get(word) or re.sub(r"(?<=\d)(st|nd|rd|th)$", "", word))
        elif following in _STREET_TYPES and not name:
            fallback.append(word[0] if word in _DIRECTIONS else word)
    return [*name, "".join(name[:2]), *fallback] if name else fallback
