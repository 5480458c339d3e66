"""The directory in memory: its hospitals, their places and their NPIs."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from catalog_layout.engine import connect
from catalog_layout.lake import Lake
from catalog_layout.query.scans import PathsSql, paths_for
from catalog_layout.schema.partitions import Partition
from hospital_lakehouse.market.directory.addresses import Address, street_keys
from hospital_lakehouse.market.directory.names import distinctive_words
from hospital_lakehouse.market.directory.tables import DIRECTORY_TABLES, directory_partitions
from hospital_lakehouse.market.reference.tables import query_over

_HOSPITALS = Path(__file__).with_name("directory.sql").read_text()
_PLACE = "address, city, state, zip_code"
_PLACES = f"""
    SELECT ccn, {_PLACE}, is_campus FROM hospital_enrollment
    UNION
    SELECT ccn, {_PLACE}, is_campus FROM hospital_enrollment_address
    JOIN (SELECT enrollment_id, ccn FROM hospital_enrollment) USING (enrollment_id)
"""
_NPIS = """
    SELECT npi, ccn FROM hospital_enrollment
    UNION
    SELECT other.npi, ccn FROM hospital_enrollment
    JOIN hospital_enrollment_npi AS other USING (enrollment_id)
"""


class Hospital(NamedTuple):
    """A row of `hospital.directory`."""

    ccn: str
    name: str
    address: str | None
    city: str | None
    state: str | None
    zip_code: str | None
    latitude: float | None
    longitude: float | None
    hospital_type: str | None
    ownership: str | None
    stars: int | None
    site: str | None
    is_listed: bool

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.city, self.state, self.ccn]))})"


class Place(msgspec.Struct, gc=False):
    ccn: str
    address: str | None
    city: str | None
    state: str | None
    zip_code: str | None
    is_campus: bool
    is_main: bool = False


class Directory(msgspec.Struct, dict=True):
    hospitals: dict[str, Hospital] = {}
    other_places: list[Place] = []
    ccns_by_npi: dict[str, list[str]] = {}

    @cached_property
    def places(self) -> list[Place]:
        hospitals = self.hospitals.values()
        main = [Place(h.ccn, h.address, h.city, h.state, h.zip_code, True, True) for h in hospitals]
        return main + self.other_places

    @cached_property
    def names_with(self) -> Counter[str]:
        """How many hospitals have each word in their names."""
        return Counter(word for h in self.hospitals.values() for word in distinctive_words(h.name))

    def at(self, address: Address) -> list[Place]:
        """The places with its house number and a word of its street, in its ZIP code or city.

        A large hospital has a ZIP code of its own, and its street has another.
        """
        if not (keys := street_keys(address.street)):
            return []

        def on_street(places: Collection[Place]) -> list[Place]:
            return [place for place in places if keys & street_keys(place.address or "")]

        if in_zip_code := on_street(self.in_zip_code(address.zip_code)):
            return in_zip_code
        # The city is the last words before the state. Looking up the ZIP code is far slower.
        words = address.street.lower().replace(",", " ").replace(".", "").split()
        areas = [(" ".join(words[-count:]), address.state) for count in (1, 2, 3)]
        if not address.state:
            city, state = address.place()
            areas = [((city or "").lower(), state)]
        return on_street([place for area in areas for place in self._by_area.get(area, ())])

    def in_zip_code(self, zip_code: str | None) -> list[Place]:
        return self._by_area.get(zip_code, [])

    def zip_codes(self, ccn: str) -> set[str]:
        return self._zip_codes.get(ccn, set())

    @cached_property
    def _by_area(self) -> dict[object, list[Place]]:
        """By ZIP code, and also by city and state."""
        areas: dict[object, list[Place]] = defaultdict(list)
        for place in self.places:
            areas[place.zip_code or ""].append(place)
            areas[(place.city or "?").lower().replace(".", ""), place.state].append(place)
        return areas

    @cached_property
    def _zip_codes(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for place in self.places:
            if place.zip_code:
                found[place.ccn].add(place.zip_code)
        return found


def directory_sql(partitions: list[Partition], paths_sql: PathsSql) -> str:
    return query_over(DIRECTORY_TABLES, partitions, paths_sql, _HOSPITALS)


def read_directory(lake: Lake) -> Directory:
    with lake.reading():
        if not (partitions := directory_partitions(lake)):
            return Directory()
        with connect(None, threads=1) as connection:
            paths = paths_for(lake, connection)
            hospitals, places, npis = (
                connection.execute(query_over(DIRECTORY_TABLES, partitions, paths, sql)).fetchall()
                for sql in (_HOSPITALS, _PLACES, _NPIS)
            )
    by_ccn = {row[0]: Hospital._make(row) for row in hospitals}
    ccns_by_npi = defaultdict(list)
    for npi, ccn in npis:
        if ccn in by_ccn:
            ccns_by_npi[npi].append(ccn)
    return Directory(by_ccn, [Place(*row) for row in places if row[0] in by_ccn], ccns_by_npi)
