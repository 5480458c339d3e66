"""The URLs to ask, and the result of asking one. Quick to import: no HTTP library."""

import zlib
from collections.abc import Collection, Mapping
from enum import StrEnum
from urllib.parse import urlsplit

import msgspec

from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher


class Link(msgspec.Struct, frozen=True):
    publisher_id: str
    url: str
    site: str | None = None
    """The site that listed the URL, if the user did not type it."""
    name: str | None = None
    """The location's name there."""
    ignore_robots: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.lower()


class LinkStatus(StrEnum):
    LOADED = "loaded"
    UNCHANGED = "unchanged"
    DOWNLOAD_FAILED = "download_failed"
    LOAD_FAILED = "load_failed"


class FetchResult(msgspec.Struct, frozen=True):
    publisher_id: str
    url: str
    """The link that was asked, without its secrets."""
    status: LinkStatus
    problem: str = ""
    warning: str = ""


def links_of(recorded: Mapping[str, Publisher], only: Collection[str] | None = None) -> list[Link]:
    """The links of the named publishers, each of which must have one, or else of all."""
    links = {
        key: Link(key, each.url, each.site, each.location or each.name, bool(each.ignore_robots))
        for key, each in recorded.items()
        if each.url
    }
    if unknown := sorted(set(only or ()) - links.keys()):
        raise HospitalError(
            f"No URL is recorded for {', '.join(unknown)}. Use `civiclake hospital add ID URL`."
        )
    return [links[key] for key in dict.fromkeys(only or links)]


def batch_of(link: Link, batches: int) -> int:
    """All of a host's links fall into one batch, which can then keep that host's pace."""
    return zlib.crc32(link.host.encode()) % batches
