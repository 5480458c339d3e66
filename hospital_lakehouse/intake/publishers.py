"""Publishers' ids, and their entries in civiclake.toml. Every command imports this module."""

import re
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from hospital_lakehouse.errors import HospitalError
from source_files.decode import checked_encoding

MAX_ID_LENGTH = 100
_ID = rf"^[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_ID_LENGTH - 1}}}\Z"
# A file may list thousands of publishers, and this is many times faster than parsing each URL.
_PLAIN_WEB_URL = re.compile(r"https?://[\w.-]+(:\d{1,4})?([/?].*)?", re.IGNORECASE)
_CCNS = re.compile(r"[0-9A-Z]{6}(,[0-9A-Z]{6})*")

PublisherId = Annotated[str, msgspec.Meta(pattern=_ID)]


class Publisher(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None
    """What answers call the hospital."""
    ccn: str | None = None
    """The hospital's CCN, or several with commas between, whatever its file's header says."""
    listed_ccn: str | None = None
    """The hospital on whose website the file was found. The file's header must confirm it."""
    url: str | None = None
    """Where the schedule asks for the file."""
    site: str | None = None
    """The `cms-hpt.txt` that listed `url`, and is followed if it comes to list another.

    Of all private addresses, the link may reach only that site's.
    """
    location: str | None = None
    """The location's name on that site."""
    ignore_robots: bool | None = None
    encoding: str | None = None
    max_rejected: float | None = None

    def __post_init__(self) -> None:
        for key, url in (("url", self.url), ("site", self.site)):
            if url is not None and not _PLAIN_WEB_URL.fullmatch(url):
                _require_storable(key, url)
        for ccns in (self.ccn, self.listed_ccn):
            if ccns is not None and not _CCNS.fullmatch(ccns):
                raise ValueError(f"a CCN has six digits or capitals, as in 050454, not {ccns!r}")
        if self.max_rejected is not None and not 0 <= self.max_rejected <= 1:
            raise ValueError(f"max_rejected is a share from 0 to 1, not {self.max_rejected:g}")
        checked_encoding(self.encoding or "utf-8")

    def updated(self, stated: "Publisher") -> "Publisher":
        """With each field that `stated` has. A new URL drops the site that listed the old one."""
        changes = {k: v for k, v in msgspec.structs.asdict(stated).items() if v is not None}
        if stated.url not in (None, self.url):
            changes["site"] = stated.site
        return msgspec.structs.replace(self, **changes)


def checked_publisher(publisher_id: str) -> str:
    if not re.match(_ID, publisher_id):
        raise HospitalError(
            f"{publisher_id!r} cannot be a publisher's id. Use up to {MAX_ID_LENGTH} letters, "
            "digits, hyphens, underscores and dots, starting with a letter or a digit."
        )
    return publisher_id


def is_web_url(url: str) -> bool:
    """Messages do not repeat a URL that fails this: there is no telling where its password is."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _require_storable(key: str, url: str) -> None:
    if not is_web_url(url):
        raise ValueError(f"the {key} is not a well-formed http:// or https:// address")
    if "@" in urlsplit(url).netloc:
        raise ValueError(
            f"the {key} holds a user name or password, and those are never stored. Load such a "
            "file with `civiclake hospital ingest URL`"
        )
