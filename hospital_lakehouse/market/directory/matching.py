"""Which hospitals a file's header shows, by its NPIs and addresses.

A wrong match is worse than none. A name never makes a match: it only chooses among hospitals at
one address, or rules one out.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hospital_lakehouse.market.directory.addresses import Address, street_keys
from hospital_lakehouse.market.directory.ccns import GENERAL_TYPES, type_by_number
from hospital_lakehouse.market.directory.hospitals import Directory, Hospital, Place
from hospital_lakehouse.market.directory.names import distinctive_words, specialties
from hospital_lakehouse.market.directory.zip_codes import locate

CAMPUS_MILES = 35
"""How far from the main one Medicare allows another campus of a hospital to be."""
FEW_NAMES = 10
"""A word in more hospitals' names than this is a system's, a state's or a saint's."""

_NPI = re.compile(r"(?<!\d)0*([12]\d{9})(?!\d)")


class Header(NamedTuple):
    names: list[str]
    """Those of the locations, and then the legal name."""
    addresses: list[Address]
    npis: list[str]
    state: str | None


class Match(NamedTuple):
    hospitals: Sequence[Hospital] = ()
    """The main one first."""
    matched_by: str | None = None
    problem: str | None = None


def match(header: Header, directory: Directory) -> Match:
    if not directory.hospitals:
        return Match(problem="No directory is loaded.")
    by_npi = _by_npi(header, directory)
    named = {hospital.ccn: hospital for hospitals in by_npi for hospital in hospitals}
    buildings = [places for address in header.addresses if (places := directory.at(address))]
    agreed = [[place for place in places if place.ccn in named] for places in buildings]
    if any(agreed):
        others = [places for places, same in zip(buildings, agreed, strict=True) if not same]
        return _by_both(header, directory, by_npi, agreed, others)
    by_address = _by_address(header, directory, buildings)
    if named and by_address:
        return Match(
            problem=f"Its NPI is that of {_listed(named.values())}, but its address is that of "
            f"{_listed(by_address)}."
        )
    if named:
        return _by_npi_alone(header, directory, by_npi)
    if by_address:
        return Match(by_address, "address")
    if buildings:
        there = (directory.hospitals[place.ccn] for place in buildings[0])
        advice = "" if directory.ccns_by_npi else " CMS's Hospital Enrollments may settle it."
        return Match(
            problem=f"Its address is that of {_listed(there)}, but hospitals share buildings, and "
            f"neither its NPIs nor its name say which it is.{advice}"
        )
    return Match(problem="The directory has none of its NPIs or addresses.")


def successor(hospital: Hospital, directory: Directory) -> Hospital:
    """A general hospital gets a new CCN when it changes type, and enrollments may have the old."""
    if hospital.is_listed or type_by_number(hospital.ccn) not in GENERAL_TYPES:
        return hospital
    keys = street_keys(hospital.address or "")
    there = {
        directory.hospitals[place.ccn]
        for place in directory.in_zip_code(hospital.zip_code)
        if place.is_main and keys & street_keys(place.address or "")
    }
    current = [each for each in there if each.is_listed and each.hospital_type in GENERAL_TYPES]
    return current[0] if len(current) == 1 else hospital


def _by_npi(header: Header, directory: Directory) -> list[list[Hospital]]:
    """For each NPI that the directory has, its hospitals."""
    npis = dict.fromkeys(_NPI.findall(" ".join(header.npis)))
    return [
        _unique(successor(directory.hospitals[ccn], directory) for ccn in sorted(ccns))
        for npi in npis
        if (ccns := directory.ccns_by_npi.get(npi))
    ]


def _by_both(
    header: Header,
    directory: Directory,
    by_npi: list[list[Hospital]],
    agreed: list[list[Place]],
    other_buildings: list[list[Place]],
) -> Match:
    """A system may state all of its NPIs in every file, so an NPI counts only with its address."""
    with_own_npi = {hospitals[0] for hospitals in by_npi if len(hospitals) == 1}
    found = []
    for places in filter(None, agreed):
        there = _occupants(places, directory)
        chosen = _occupant(header, there)
        found += [chosen] if chosen else [each for each in there if each in with_own_npi]
    if not found:
        rivals = (directory.hospitals[place.ccn] for places in agreed for place in places)
        return Match(problem=f"Its NPIs and address fit {_listed(rivals)} alike.")
    # A hospital may run a unit inside another. The file covers that other one only if it names it.
    hosts = (h for places in other_buildings for h in _occupants(places, directory, main_only=True))
    found += (h for h in hosts if h.hospital_type in GENERAL_TYPES and _is_named(header, h))
    return Match(_unique(found), "npi and address")


def _by_address(
    header: Header, directory: Directory, buildings: list[list[Place]]
) -> list[Hospital]:
    """Other locations count only if no address is a hospital's main one."""
    fitting = [
        [place for place in places if _may_be(header, directory.hospitals[place.ccn], directory)]
        for places in buildings
    ]
    main = [places for places in fitting if any(place.is_main for place in places)]
    occupants = (_occupant(header, _occupants(places, directory)) for places in main or fitting)
    found = _unique(filter(None, occupants))
    if len(found) < 2:
        return found
    named = [each for each in found if _is_named(header, each)]
    general = [each for each in found if each.hospital_type in GENERAL_TYPES] or found
    return named or [each for each in general if _likeness(header, each)] or general


def _by_npi_alone(header: Header, directory: Directory, by_npi: list[list[Hospital]]) -> Match:
    """CMS has an old address, or spells it otherwise. The hospital must still be in that area."""
    named = _unique(hospital for hospitals in by_npi for hospital in hospitals)
    zip_codes = {address.zip_code for address in header.addresses if address.zip_code}
    in_area = [each for each in named if zip_codes & directory.zip_codes(each.ccn)] or [
        each for each in named if _is_near(header, directory, each)
    ]
    if not in_area:
        return Match(problem=f"Its NPI is that of {_listed(named)}, but its address is elsewhere.")
    found = in_area if len(in_area) == 1 else [h for h in in_area if _is_named(header, h)]
    if not found:
        return Match(
            problem=f"Its NPIs are those of {_listed(in_area)}, and no address says which."
        )
    return Match(found, "npi")


def _is_near(header: Header, directory: Directory, hospital: Hospital) -> bool:
    stated = [place for address in header.addresses if (place := locate(address.zip_code))]
    known = [place for zip_code in directory.zip_codes(hospital.ccn) if (place := locate(zip_code))]
    if stated and known:
        return any(one.miles_to(other) <= CAMPUS_MILES for one in stated for other in known)
    states = {header.state, *(address.state for address in header.addresses)} - {None}
    return not states or hospital.state in states


def _occupants(
    places: list[Place], directory: Directory, main_only: bool = False
) -> list[Hospital]:
    """The hospitals whose main address this is or, failing those, any that has a location there."""
    main = [place for place in places if place.is_main]
    hospitals = (directory.hospitals[p.ccn] for p in (main if main or main_only else places))
    return _unique(successor(hospital, directory) for hospital in hospitals)


def _occupant(header: Header, there: list[Hospital]) -> Hospital | None:
    """Of the hospitals in one building, the one that the file's names fit better than the rest."""
    wanted = specialties(header.names[0]) if header.names else set()

    def fit(hospital: Hospital) -> tuple[bool, bool, float]:
        likeness = _likeness(header, hospital)
        return likeness == 1, _specialties_of(hospital) == wanted, likeness

    ranked = sorted(there, key=fit, reverse=True)
    is_tied = len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1])
    return None if is_tied or not ranked else ranked[0]


def _may_be(header: Header, hospital: Hospital, directory: Directory) -> bool:
    """A rehabilitation hospital that rents a floor is not the general hospital around it.

    Nor is the general hospital its tenant, should the directory have only the tenant's address.
    """
    # Only enrollments list the tenants. Without them, a new name may be another hospital's.
    if not (directory.ccns_by_npi or _is_alike(header, hospital, directory)):
        return False
    own, stated = _specialties_of(hospital), [specialties(name) for name in header.names]
    if own:
        return any(own & each for each in stated) or _is_alike(header, hospital, directory)
    return not (stated and all(stated[:-1] or stated))


def _is_alike(header: Header, hospital: Hospital, directory: Directory) -> bool:
    """Whether a name shares most of its words with the hospital's, or one that few others have.

    Neighbors share the name of their city, and a system's hospitals that of the system.
    """
    city, known = distinctive_words(hospital.city or ""), distinctive_words(hospital.name)

    def fits(stated: set[str]) -> bool:
        # A name that is only its city's, such as Orlando Health, must be compared on that.
        shorter = min(stated - city, known - city, key=len) or min(stated, known, key=len)
        shared = shorter & stated & known
        rare = (word for word in shared - city if directory.names_with[word] <= FEW_NAMES)
        is_most = stated - city == known - city or 2 * len(shared) > len(shorter)
        return is_most or any(not specialties(word) for word in rare)

    return any(fits(distinctive_words(name)) for name in header.names)


def _specialties_of(hospital: Hospital) -> set[str]:
    return specialties(f"{hospital.name} {hospital.hospital_type}")


def _likeness(header: Header, hospital: Hospital) -> float:
    """The share of the hospital's distinctive words that the best of the file's names has."""
    words = distinctive_words(hospital.name)
    shared = (len(words & distinctive_words(name)) for name in header.names)
    return max(shared, default=0) / max(len(words), 1)


def _is_named(header: Header, hospital: Hospital) -> bool:
    own = _specialties_of(hospital)
    names = [name for name in header.names if specialties(name) <= own]
    return _likeness(header._replace(names=names), hospital) == 1


def _unique(hospitals: Iterable[Hospital]) -> list[Hospital]:
    return list(dict.fromkeys(hospitals))


def _listed(hospitals: Iterable[Hospital]) -> str:
    return " and ".join(map(str, _unique(hospitals)[:3]))
