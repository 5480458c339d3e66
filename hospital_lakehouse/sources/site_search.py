"""Look on hospitals' websites for their price files, and make publishers of what is found."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.market.directory.names import distinctive_words, specialties
from hospital_lakehouse.market.directory.nearby import Listed
from hospital_lakehouse.sources import discovery
from hospital_lakehouse.sources.discovery import Location, Suggestion
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader

SITES_AT_ONCE = 8
LEAST_LIKENESS = 0.4


class SiteSearch(NamedTuple):
    publishers: dict[str, Publisher]
    """Those to record."""
    notes: dict[str, str]
    """By CCN: why a hospital has no publisher of its own."""


def search_sites(
    downloader: Downloader,
    hospitals: Sequence[Listed],
    recorded: Mapping[str, Publisher],
    progress: Callable[[int, int], None],
) -> SiteSearch:
    """Names only choose what to fetch. The file's header later says which hospital it is."""
    sites = {each.ccn: discovery.index_url(each.site) for each in hospitals if each.site}
    indexes = _read_indexes(downloader, list(dict.fromkeys(sites.values())), progress)
    search = SiteSearch({}, {})
    for hospital in hospitals:
        site, known = sites.get(hospital.ccn), {**recorded, **search.publishers}
        if site is None:
            search.notes[hospital.ccn] = "No website is known."
        elif isinstance(index := indexes[site], str):
            search.notes[hospital.ccn] = index
        else:
            try:
                key, publisher = _publisher(hospital, site, index, known)
                search.publishers[key] = publisher
            except HospitalError as error:
                search.notes[hospital.ccn] = str(error)
    return search


def _read_indexes(
    downloader: Downloader, sites: list[str], progress: Callable[[int, int], None]
) -> dict[str, list[Location] | str]:
    """Each site's locations, or what went wrong there."""

    def read(site: str) -> list[Location] | str:
        try:
            return discovery.read_index(downloader, site, honor_robots=True)
        except REFUSALS as error:
            return str(error)

    indexes = {}
    with ThreadPoolExecutor(SITES_AT_ONCE) as pool:
        for site, index in zip(sites, pool.map(read, sites), strict=True):
            indexes[site] = index
            progress(len(indexes), len(sites))
    return indexes


def _publisher(
    hospital: Listed, site: str, locations: list[Location], recorded: Mapping[str, Publisher]
) -> tuple[str, Publisher]:
    offered = [each for each in discovery.suggest(locations, site, recorded) if not each.problem]
    brand, taken = _words_in_most(offered), {each.url: key for key, each in recorded.items()}
    # Two hospitals may have one name, so of equal files the one that is still free comes first.
    best = max(
        offered,
        key=lambda each: (_likeness(hospital, each, brand), each.url not in taken),
        default=None,
    )
    has_choice = len({each.url for each in offered}) > 1
    if not best or (has_choice and _likeness(hospital, best, brand) < LEAST_LIKENESS):
        command = f"civiclake hospital discover {without_credentials(site)}"
        raise HospitalError(f"None of its site's files is plainly its own. See `{command}`.")
    key = taken.get(best.url, best.publisher_id)
    publisher = recorded.get(key, Publisher()).updated(discovery.publisher_of(best, site))
    if best.url in taken and (publisher.listed_ccn or publisher.ccn):
        raise HospitalError(f"Its site lists the file that is recorded as {key}.")
    return key, replace(publisher, listed_ccn=hospital.ccn)


def _words_in_most(locations: list[Suggestion]) -> set[str]:
    counts = Counter(word for each in locations for word in distinctive_words(each.name))
    return {word for word, count in counts.items() if count > max(1, len(locations) / 2)}


def _likeness(hospital: Listed, location: Suggestion, brand: set[str]) -> float:
    """From 0 to 1, by the words that they share. A system's brand is in all of its names.

    CMS has a file named for the hospital's legal name, which may be the one in the directory.
    """
    own, city = distinctive_words(hospital.name), distinctive_words(hospital.city or "")
    telling = (own - brand) or own

    def share(name: str) -> float:
        words = distinctive_words(name)
        found = len(telling & words) / max(len(telling), 1)
        unexplained = len(words - own - city - brand) / max(len(words - brand), 1)
        return found * (1 - unexplained / 2) + 0.01 * len(city & words)

    file_name = unquote(urlsplit(location.url).path.rpartition("/")[2])
    legal_name = re.sub(r"^[\d_-]+|standard.?charges.*", "", file_name, flags=re.IGNORECASE)
    own_specialties = specialties(f"{hospital.name} {hospital.hospital_type}")
    likeness = max(share(location.name), 0.9 * share(legal_name))
    return likeness if specialties(location.name) <= own_specialties else likeness / 3
