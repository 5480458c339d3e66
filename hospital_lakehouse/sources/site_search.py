"""Look on hospitals' websites for their price files, and make publishers of what is found."""

import re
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
LEAST_LIKENESS = 0.5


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
            return discovery.read_index(downloader, site, honour_robots=True)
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
    ranked = sorted(offered, key=lambda each: -_likeness(hospital, each))
    rivals = [each for each in ranked if each.url != ranked[0].url]
    best, runner_up = (_likeness(hospital, each[0]) if each else 0 for each in (ranked, rivals))
    if not ranked or (rivals and (best < LEAST_LIKENESS or best == runner_up)):
        command = f"civiclake hospital discover {without_credentials(site)}"
        raise HospitalError(f"None of its site's files is plainly its own. See `{command}`.")
    key = ranked[0].publisher_id
    if earlier := next((k for k, each in recorded.items() if each.url == ranked[0].url), None):
        if recorded[earlier].listed_ccn or recorded[earlier].ccn:
            raise HospitalError(f"Its site lists the file that is recorded as {earlier}.")
        return earlier, replace(recorded[earlier], listed_ccn=hospital.ccn)
    return key, replace(discovery.chosen(offered, site, [key])[key], listed_ccn=hospital.ccn)


def _likeness(hospital: Listed, location: Suggestion) -> float:
    """By the words that they share. CMS has a file named for the legal name, so that counts too."""
    own = distinctive_words(hospital.name)
    with_city = own | distinctive_words(hospital.city or "")
    file_name = unquote(urlsplit(location.url).path.rpartition("/")[2])
    legal_name = re.sub(r"^[\d_-]+|standard.?charges.*", "", file_name, flags=re.IGNORECASE)
    by_name, by_file = (
        (len(own & words) / max(len(own), 1)) * (0.5 + 0.5 * len(with_city & words) / len(words))
        if words
        else 0.0
        for words in map(distinctive_words, (location.name, legal_name))
    )
    is_of_kind = specialties(location.name) <= specialties(
        f"{hospital.name} {hospital.hospital_type}"
    )
    return (max(by_name, by_file) + by_name / 100) * (1 if is_of_kind else 0.5)
