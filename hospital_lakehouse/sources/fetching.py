"""Bring the file at a URL into the archive, unless the archive has it already, and load it."""

import re
import threading
from collections import defaultdict

import msgspec
from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import FILE_FAULTS, REFUSALS, HospitalError, UnreadableFileError
from hospital_lakehouse.ingest import LoadResult, load
from hospital_lakehouse.intake.archive import (
    ArchivedFile,
    admit_snapshot,
    find_archived,
    is_archived,
)
from hospital_lakehouse.intake.publishers import is_web_url
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES
from hospital_lakehouse.runs.attempts import Refusal, standing_refusal
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.incoming import first_copy
from hospital_lakehouse.sources.discovery import Location, index_url, read_index, relisted
from hospital_lakehouse.sources.links import Link
from hospital_lakehouse.sources.url_state import Copy, UrlState, changing_state
from source_files.download.credentials import REDACTED, without_credentials
from source_files.download.downloader import Downloader
from source_files.download.errors import DownloadError, Failure
from source_files.download.request import Download, DownloadPolicy
from source_files.download.transfer import ByteProgress
from source_files.identify import Format, identify_head

ON_REQUEST = DownloadPolicy(language="en-US,en;q=0.9")
# Error replies are shorter than this. A longer text is left for the readers to judge.
ERROR_REPLY_BYTES = 1 << 16

_PRICE_FILE_FIELD = re.compile(rb"hospital.?name|standard.?charge", re.IGNORECASE)


class SiteIndexes:
    """Reads each site's index once, for all the publishers that it lists."""

    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self._answers: dict[tuple[str, bool], list[Location] | Exception] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def locations(self, link: Link) -> list[Location]:
        url, honour_robots = key = index_url(link.site or ""), not link.ignore_robots
        with self._locks[url]:
            if key not in self._answers:
                try:
                    self._answers[key] = read_index(self._downloader, url, honour_robots)
                except REFUSALS as error:
                    self._answers[key] = error
        if isinstance(answer := self._answers[key], Exception):
            raise answer
        return answer


def fetch(
    lake: Lake,
    downloader: Downloader,
    link: Link,
    *,
    repair: bool = False,
    indexes: SiteIndexes | None = None,
    progress: ByteProgress | None = None,
) -> ArchivedFile:
    """Ask for the file, on condition that it has changed. A failure is recorded, and raised.

    `indexes` marks a request that no user typed. It honours robots.txt, and a link that a site
    listed is first looked up there again.
    """
    if not is_web_url(link.url):
        raise HospitalError("The source is not a well-formed http:// or https:// address.")
    publisher_id = link.publisher_id
    with changing_state(lake, publisher_id, link.url) as state, lake.scratch() as scratch:
        copy = state.copy
        has_copy = copy and not repair and is_archived(lake, publisher_id, copy.source_file_id)
        try:
            url = _listed_url(link, state, indexes) if indexes and link.site else link.url
            state.url = without_credentials(url)
            download = downloader.download(
                url,
                scratch / "download",
                max_bytes=MAX_FILE_BYTES,
                known=copy.validators if copy and has_copy else None,
                site=link.site,
                honour_robots=bool(indexes) and not link.ignore_robots,
                progress=progress,
            )
            if download:
                state.copy = _archive(lake, publisher_id, download, state, repair)
        except REFUSALS as error:
            state.failure = f"{error}{_advice(error, publisher_id)}"
            raise HospitalError(state.failure) from None
        state.failure = None
    assert state.copy, "only a conditional request is answered with no file"
    return find_archived(lake, publisher_id, state.copy.source_file_id)


def load_fetched(
    lake: Lake, link: Link, archived: ArchivedFile, options: LoadOptions
) -> LoadResult:
    """Load what `fetch` gave. If the URL has gone back to an earlier file, that becomes current."""
    with changing_state(lake, link.publisher_id, link.url) as state:
        copy = _copy_of(state, archived)
        if copy and (copy.has_returned or not _has_run(lake, archived)):
            copy.loads_begun, copy.refusal = copy.loads_begun + 1, None
    try:
        result = load(lake, archived, replace(options, restores=bool(copy and copy.has_returned)))
    except FILE_FAULTS:
        _record_outcome(lake, link, archived, standing_refusal(lake, link.publisher_id))
        raise
    _record_outcome(lake, link, archived, None)
    return result


def _record_outcome(
    lake: Lake, link: Link, archived: ArchivedFile, refusal: Refusal | None
) -> None:
    with changing_state(lake, link.publisher_id, link.url) as state:
        if copy := _copy_of(state, archived):
            copy.refusal, copy.has_returned = refusal, copy.has_returned and refusal is not None


def _copy_of(state: UrlState, archived: ArchivedFile) -> Copy | None:
    """None if another process has meanwhile fetched another file."""
    is_same = state.copy and state.copy.source_file_id == archived.source_file_id
    return state.copy if is_same else None


def _has_run(lake: Lake, archived: ArchivedFile) -> bool:
    runs = registered_runs(lake.catalog, [archived.publisher_id])
    return any(run.source_file_id == archived.source_file_id for run in runs)


def _listed_url(link: Link, state: UrlState, indexes: SiteIndexes) -> str:
    try:
        locations = indexes.locations(link)
    except REFUSALS as error:
        state.index_failure = f"its index cannot be read, so the link may be out of date: {error}"
        # Not the recorded link, if the index has moved on: its older file would become current.
        if state.url == without_credentials(link.url):
            return link.url
        if REDACTED in state.url:
            raise
        return state.url
    state.index_failure = None
    location = relisted(locations, state.location or link.name, state.url)
    if location is None:
        site = without_credentials(link.site or "")
        raise HospitalError(
            f"{site} no longer lists {state.url}, and it is not clear which link took its place. "
            f"Run `civiclake hospital discover {site}`, and give the link to `civiclake hospital "
            f"add {link.publisher_id} URL`."
        )
    state.location = location.name
    return location.url


def _advice(error: Exception, publisher_id: str) -> str:
    if isinstance(error, DownloadError) and error.failure is Failure.ROBOTS:
        return (
            f". To fetch it all the same, set `ignore_robots` in [hospitals.{publisher_id}]: "
            f"civiclake hospital add {publisher_id} --ignore-robots"
        )
    return ""


def _archive(
    lake: Lake, publisher_id: str, download: Download, state: UrlState, repair: bool
) -> Copy:
    _require_file(download, state.url)
    admitted = admit_snapshot(
        lake, download.path, download.sha256, publisher_id, state.url, repair=repair
    )
    archived = first_copy(lake, admitted)
    if same := _copy_of(state, archived):
        return msgspec.structs.replace(same, validators=download.validators)
    has_returned = state.copy is not None and _has_run(lake, archived)
    return Copy(archived.source_file_id, download.validators, has_returned)


def _require_file(download: Download, name: str) -> None:
    """Many servers send their error, login or maintenance page with status 200."""
    with download.path.open("rb") as stream:
        head = stream.read(ERROR_REPLY_BYTES)
    found = identify_head(head)
    if found in (Format.WEB_PAGE, Format.XML, Format.KML, Format.EXCEL_XML, Format.EMPTY):
        raise UnreadableFileError(
            f"{name}: the reply is {found.description}, not a CMS price file. The link may lead "
            "to a download page or a login: `civiclake hospital discover SITE` finds the file's "
            "own address."
        )
    is_short_text = found in (Format.JSON, Format.DELIMITED) and len(head) < ERROR_REPLY_BYTES
    if is_short_text and not _PRICE_FILE_FIELD.search(text := head.replace(b"\0", b"")):
        raise UnreadableFileError(
            f"{name}: the reply is not a CMS price file. It begins {repr(text[:80])[1:]}."
        )
