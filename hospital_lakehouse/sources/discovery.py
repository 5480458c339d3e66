"""A site's `cms-hpt.txt`: the locations that it lists, and the publishers to make of them."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, count
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import msgspec

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher, is_web_url
from source_files.decode import detect_encoding, open_utf8, without_accents
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.identify import Format
from source_files.unpack import SourceFile

INDEX_NAME = "cms-hpt.txt"
MAX_INDEX_BYTES = 4 << 20
SUGGESTED_ID_LENGTH = 60

# CMS prescribes these labels. Sites vary their case and hyphens, and run records into one line.
_LABEL = re.compile(
    r"(?<![\w/=.?&-])(location.?name|source.?page.?url|mrf.?url|contact.?name|contact.?e.?mail)"
    r"[^\S\r\n]{0,8}:",
    re.IGNORECASE,
)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?/")


class Location(msgspec.Struct, frozen=True):
    name: str
    url: str
    """As the site wrote it, made absolute. It may be empty, or no web address at all."""


class Suggestion(msgspec.Struct, frozen=True):
    publisher_id: str
    name: str
    url: str
    shares_file_with: str | None
    """The first publisher to have the same URL."""
    problem: str | None
    """Why the location cannot be added."""

    @property
    def note(self) -> str:
        shared = self.shares_file_with and f"same file as {self.shares_file_with}"
        return self.problem or shared or ""


def index_url(site: str) -> str:
    """`example.org`, or any page there, stands for the index at the root of that site."""
    url = site.strip() if _SCHEME.match(site.strip()) else f"https://{site.strip()}"
    if not is_web_url(url):
        raise HospitalError("The site is not a host's name, or an http:// or https:// address.")
    return url if urlsplit(url).path.lower().endswith(".txt") else urljoin(url, f"/{INDEX_NAME}")


def read_index(downloader: Downloader, url: str, honor_robots: bool = False) -> list[Location]:
    page = downloader.fetch(url, max_bytes=MAX_INDEX_BYTES, honor_robots=honor_robots)
    file = SourceFile(Path(INDEX_NAME), without_credentials(url), content=page.body)
    if file.format in (Format.DELIMITED, Format.JSON):
        with open_utf8(file, detect_encoding(file)) as stream:
            text = stream.read().decode()
        if locations := parse_index(text, without_credentials(page.url)):
            return locations
    is_text = file.format is Format.DELIMITED
    problem = "has no location-name" if is_text else f"is {file.format.description}"
    raise HospitalError(
        f"{file.name} {problem}, so it lists no price files. "
        "Look for the site's price transparency page, and use `civiclake hospital add`."
    )


def parse_index(text: str, base_url: str) -> list[Location]:
    """A record starts at each `location-name`. Any other text is prose, and is passed over."""
    records: list[tuple[str, list[str]]] = []
    _, *parts = _LABEL.split(text)
    for label, following in zip(parts[::2], parts[1::2], strict=True):
        value = next(iter(following.strip().splitlines()), "").strip()
        if label.lower().startswith("location"):
            records.append((" ".join(value.split()), []))
        elif label.lower().startswith("mrf") and records:
            records[-1][1].append(_absolute(value.strip("<>\"'"), base_url))
    found = (Location(name, url) for name, urls in records for url in urls or [""])
    return list(dict.fromkeys(found))


def suggest(
    locations: list[Location], site: str, recorded: Mapping[str, Publisher]
) -> list[Suggestion]:
    """A location that was added before keeps its id. No other takes an id that is in use."""
    of_site = {key: p for key, p in recorded.items() if p.site == _without_user(site)}
    by_name = {p.location or p.name: key for key, p in of_site.items()}
    named = {by_name.get(location.name) for location in locations}
    by_url = {p.url: key for key, p in recorded.items() if key not in named}
    listed = {location.url for location in locations}
    first_with_url: dict[str, str] = {}
    suggested: dict[str, Suggestion] = {}
    for location in locations:
        known = [by_name.get(location.name), by_url.get(location.url)]
        # Two locations may have one name: a publisher whose URL is still listed stays with it.
        earlier = (k for k in known if k and recorded[k].url not in listed - {location.url})
        fresh = (key for key in _suggested_ids(location.name) if key not in recorded)
        key = next(key for key in chain(earlier, fresh) if key not in suggested)
        problem = _problem_with(location.url)
        first = key if problem else first_with_url.setdefault(location.url, key)
        shares_with = None if first == key else first
        suggested[key] = Suggestion(key, location.name, location.url, shares_with, problem)
    return list(suggested.values())


def chosen(suggested: list[Suggestion], site: str, only: list[str] | None) -> dict[str, Publisher]:
    """The publishers with the ids in `only`, or else one for each file."""
    usable = {each.publisher_id: each for each in suggested if not each.problem}
    if unknown := sorted(set(only or ()) - usable.keys()):
        raise HospitalError(f"{without_credentials(site)} offers no file for {', '.join(unknown)}.")
    return {
        key: publisher_of(each, site)
        for key, each in usable.items()
        if (key in only if only else not each.shares_file_with)
    }


def publisher_of(suggested: Suggestion, site: str) -> Publisher:
    return Publisher(location=suggested.name, url=suggested.url, site=_without_user(site))


def relisted(locations: list[Location], name: str | None, last_url: str) -> Location | None:
    """Today's entry for the location that had `name` and `last_url` (without its secrets)."""
    usable = [location for location in locations if not _problem_with(location.url)]
    namesakes = [each for each in usable if each.name.casefold() == (name or "").casefold()]
    candidates = namesakes or usable
    for location in candidates:
        if without_credentials(location.url) == last_url:
            return location
    return candidates[0] if len({location.url for location in candidates}) == 1 else None


def _without_user(site: str) -> str:
    """A recorded URL may hold no password. Its query stays whole, since it is asked again."""
    parts = urlsplit(site)
    return site.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)


def _absolute(link: str, base_url: str) -> str:
    if _BARE_HOST.match(link):
        return f"https://{link}"
    is_relative = not _SCHEME.match(link) and re.fullmatch(r"/[^\[\]]*|[^\s:/]+[./]\S+", link)
    return urljoin(base_url, link) if is_relative else link


def _problem_with(url: str) -> str | None:
    try:
        Publisher(url=url)
    except ValueError as error:
        return str(error) if url else "it has no mrf-url"
    return None


def _suggested_ids(name: str) -> Iterator[str]:
    plain = re.sub("['’]", "", without_accents(name))
    words = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
    stem = words[:SUGGESTED_ID_LENGTH].rstrip("-") or "hospital"
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))
