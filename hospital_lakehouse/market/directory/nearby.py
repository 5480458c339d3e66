"""Find hospitals by place or by name, and say which of them have been loaded."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal, NamedTuple

import msgspec

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.directory.ccns import FEDERAL, as_ccn, type_by_number
from hospital_lakehouse.market.directory.hospitals import Directory, Hospital, read_directory
from hospital_lakehouse.market.directory.identity import Identity, identify
from hospital_lakehouse.market.directory.matching import successor
from hospital_lakehouse.market.directory.names import words_of
from hospital_lakehouse.market.directory.zip_codes import locate, within
from hospital_lakehouse.readers.envelope import STATES
from hospital_lakehouse.runs.catalog import current, registered_runs

DEFAULT_MILES = 25

Status = Literal["loaded", "recorded", "missing"]
_UNCLAIMED: tuple[Status, None, None] = ("missing", None, None)
_SPELLED_OUT = {"st": "saint", "mt": "mount", "ft": "fort", "ctr": "center", "hlth": "health"}


class Area(NamedTuple):
    zip_code: str
    miles: float = DEFAULT_MILES

    @classmethod
    def around(cls, zip_code: str, miles: float | None) -> "Area":
        """For a question, in which the distance is optional."""
        return cls(zip_code) if miles is None else cls(zip_code, miles)

    def __str__(self) -> str:
        return f"within {self.miles:g} miles of {self.zip_code}"

    def zip_codes(self) -> dict[str, float]:
        """Each ZIP code in the area, with its distance."""
        digits = re.fullmatch(r"([0-9]{5})(-?[0-9]{4})?", self.zip_code.strip())
        if not (center := digits and locate(digits[1])):
            raise HospitalError(f"{self.zip_code!r} is not a known five-digit ZIP code.")
        return within(center, self.miles)


class Listed(msgspec.Struct, frozen=True):
    ccn: str
    name: str
    city: str | None
    state: str | None
    miles: float | None
    """To its nearest campus."""
    hospital_type: str | None
    ownership: str | None
    stars: int | None
    status: Status
    publisher_id: str | None
    site: str | None
    note: str | None


class Nearby(NamedTuple):
    area: Area
    miles: dict[str, float]
    """The loaded publishers that have a campus in the area, nearest first."""
    not_loaded: list[Listed]

    @property
    def note(self) -> str:
        if not (count := len(self.not_loaded)):
            return ""
        names = "; ".join(each.name for each in self.not_loaded)
        subject = (
            f"{count:,} hospitals {self.area} are" if count > 1 else f"1 hospital {self.area} is"
        )
        command = f"civiclake hospital find --near {self.area.zip_code} --miles {self.area.miles:g}"
        return f"{subject} not loaded: {names}. See `{command}`."


class Coverage:
    """The directory's hospitals, beside the publishers of a lake."""

    def __init__(self, lake: Lake, publishers: Mapping[str, Publisher]) -> None:
        self.directory: Directory = read_directory(lake)
        runs = current(registered_runs(lake.catalog)).values()
        self.identities = identify(lake, runs, publishers, self.directory)
        self._claims: dict[str, tuple[Status, str, str | None]] = {}
        for key, publisher in publishers.items():
            identity = self.identities.get(key)
            # A file that shows another hospital leaves this one missing.
            status: Status = "missing" if identity and identity.ccns else "recorded"
            note = f"{key}: {identity.note}" if identity else None
            for ccn in filter(None, (publisher.ccn or publisher.listed_ccn or "").split(",")):
                self._claims[ccn] = (status, key, note)
        # A hospital's own file is named before one that covers it along with another.
        for identity in sorted(self.identities.values(), key=lambda each: -len(each.ccns)):
            self._claims |= dict.fromkeys(identity.ccns, ("loaded", identity.publisher_id, None))

    def find(
        self, words: str = "", states: Iterable[str] = (), area: Area | None = None
    ) -> list[Listed]:
        """The hospitals that meet all of the conditions: nearest first, or else by place."""
        hospitals = list(self.directory.hospitals.values())
        miles = self._miles_to_hospitals(area.zip_codes()) if area else {}
        if area:
            hospitals = [each for each in hospitals if each.ccn in miles]
        if wanted := {state.upper() for state in states}:
            if unknown := wanted - set(STATES.split()):
                raise HospitalError(f"{min(unknown)} is no state. Give its two letters, as in FL.")
            hospitals = [each for each in hospitals if each.state in wanted]
        if words:
            hospitals = [each for each in hospitals if _has_words(each, words)]
        else:  # One without a type has closed, or never was a hospital.
            hospitals = [h for h in hospitals if h.hospital_type or h.ccn in self._claims]
        in_use = (each for each in hospitals if successor(each, self.directory) is each)
        listed = (self._listed(each, miles.get(each.ccn)) for each in in_use)
        return sorted(listed, key=lambda h: (h.miles or 0, h.state or "", h.city or "", h.name))

    def lacks_own_file(self, hospital: Listed) -> bool:
        """A file that covers several hospitals may be their physicians', with a few codes."""
        identity = self.identities.get(hospital.publisher_id or "")
        return hospital.status == "missing" or bool(identity and len(identity.ccns) > 1)

    def miles_to_publishers(self, area: Area) -> dict[str, float]:
        zip_codes = area.zip_codes()
        to_hospitals = self._miles_to_hospitals(zip_codes)

        def distances(identity: Identity) -> list[float]:
            to_own = [zip_codes[each] for each in identity.zip_codes if each in zip_codes]
            return to_own + [to_hospitals[ccn] for ccn in identity.ccns if ccn in to_hospitals]

        found = ((distances(identity), key) for key, identity in self.identities.items())
        nearest = sorted((min(miles), key) for miles, key in found if miles)
        return {key: round(miles, 1) for miles, key in nearest}

    def _miles_to_hospitals(self, zip_codes: Mapping[str, float]) -> dict[str, float]:
        campuses = [(p.ccn, p.zip_code or "") for p in self.directory.places if p.is_campus]
        # A file that covers two hospitals does not say which of them each address belongs to.
        single = (each for each in self.identities.values() if len(each.ccns) == 1)
        campuses += ((each.ccns[0], zip_code) for each in single for zip_code in each.zip_codes)
        farthest_first = sorted(
            ((zip_codes[zip_code], ccn) for ccn, zip_code in campuses if zip_code in zip_codes),
            reverse=True,
        )
        return {ccn: miles for miles, ccn in farthest_first}

    def _listed(self, hospital: Hospital, miles: float | None) -> Listed:
        status, publisher_id, note = self._claims.get(hospital.ccn, _UNCLAIMED)
        return Listed(
            hospital.ccn,
            hospital.name,
            hospital.city,
            hospital.state,
            None if miles is None else round(miles, 1),
            hospital.hospital_type,
            hospital.ownership,
            hospital.stars,
            status,
            None if status == "missing" else publisher_id,
            hospital.site,
            note,
        )


def near(lake: Lake, area: Area, publishers: Mapping[str, Publisher]) -> Nearby:
    coverage = Coverage(lake, publishers)
    # Federal hospitals publish no prices.
    not_loaded = [
        each
        for each in coverage.find(area=area)
        if each.status != "loaded" and type_by_number(each.ccn) != FEDERAL
    ]
    return Nearby(area, coverage.miles_to_publishers(area), not_loaded)


def _has_words(hospital: Hospital, words: str) -> bool:
    """Each must start a word of its name, city or state. A CCN finds its hospital."""
    known = _search_words(f"{hospital.name} {hospital.city or ''} {hospital.state or ''}")
    text = f" {' '.join(_SPELLED_OUT.get(word, word) for word in known)} {' '.join(known)}"
    found = (f" {_SPELLED_OUT.get(word, word)}" in text for word in _search_words(words))
    return all(found) or hospital.ccn == as_ccn(words)


@cache
def _search_words(text: str) -> list[str]:
    """Initials are one word, so that `MD`, `M.D.` and `M D` are the same."""
    return re.sub(r"(?<=\b[a-z]) (?=[a-z]\b)", "", " ".join(words_of(text))).split()
