"""Bring the file at a URL into the archive, unless the archive has it already, and load it."""

import re
import threading
from collections import defaultdict

from msgspec.structs import replace

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, HospitalError, UnreadableFileError
from hospital_lakehouse.ingest import LoadResult, load
from hospital_lakehouse.intake.archive import admit_snapshot, is_archived
from hospital_lakehouse.intake.publishers import is_web_url
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Copy,
    PublisherRecord,
    UrlState,
    changing_record,
    read_record,
    url_key,
)
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.incoming import first_copy
from hospital_lakehouse.sources.discovery import Location, index_url, read_index, relisted
from hospital_lakehouse.sources.links import Link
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
        url, honor_robots = key = index_url(link.site or ""), not link.ignore_robots
        with self._locks[url]:
            if key not in self._answers:
                try:
                    self._answers[key] = read_index(self._downloader, url, honor_robots)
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

    `indexes` marks a request that no user typed. It honors robots.txt, and a link that a site
    listed is first looked up there again.
    """
    if not is_web_url(link.url):
        raise HospitalError("The source is not a well-formed http:// or https:// address.")
    publisher_id = link.publisher_id
    with changing_record(lake, publisher_id) as record, lake.scratch() as scratch:
        state = record.urls[url_key(link.url)] = record.url_state(link.url)
        copy = state.copy
        # The user may have deleted a removed file's source, and a schedule must not bring it back.
        unwanted = {key for key, file in record.files.items() if file.removed and indexes}
        digest = copy.source_file_id if copy and not repair else ""
        has_copy = digest in unwanted or is_archived(lake, record, digest)
        try:
            url = _listed_url(link, state, indexes) if indexes and link.site else link.url
            state.url = without_credentials(url)
            download = downloader.download(
                url,
                scratch / "download",
                max_bytes=MAX_FILE_BYTES,
                known=copy.validators if copy and has_copy else None,
                site=link.site,
                honor_robots=bool(indexes) and not link.ignore_robots,
                progress=progress,
            )
            if download:
                _require_file(download, state.url)
                if (digest := download.sha256) not in unwanted:
                    admit_snapshot(lake, record, download.path, digest, state.url, repair=repair)
                state.copy = _copy(lake, record, state, download, is_typed=not indexes)
            state.failure = None
        except REFUSALS as error:
            state.failure = f"{error}{_advice(error, publisher_id)}"
            raise HospitalError(state.failure) from None
    assert state.copy, "only a conditional request is answered with no file"
    return record.files[state.copy.source_file_id].archived


def load_fetched(
    lake: Lake, link: Link, archived: ArchivedFile, options: LoadOptions
) -> LoadResult:
    """Load what `fetch` gave. If the URL has gone back to an earlier file, that becomes current."""
    copy = _copy_of(read_record(lake, link.publisher_id).url_state(link.url), archived)
    has_returned = bool(copy and copy.has_returned)
    result = load(lake, archived, replace(options, restores=has_returned))
    if has_returned:
        with changing_record(lake, link.publisher_id) as record:
            if copy := _copy_of(record.url_state(link.url), archived):
                copy.has_returned = False
    return result


def _copy_of(state: UrlState, archived: ArchivedFile) -> Copy | None:
    """None if another process has meanwhile fetched another file."""
    is_same = state.copy and state.copy.source_file_id == archived.source_file_id
    return state.copy if is_same else None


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


def _copy(
    lake: Lake, record: PublisherRecord, state: UrlState, download: Download, *, is_typed: bool
) -> Copy:
    """What the URL now stands for: the admitted download, or the same file in another packing."""
    runs = registered_runs(lake.catalog, [record.publisher_id])
    admitted = record.files[download.sha256].archived
    archived = first_copy(lake, record, runs, admitted, to_load=is_typed)
    if same := _copy_of(state, archived):
        return replace(same, validators=download.validators)
    record.files[archived.source_file_id].refusal = None  # If the URL returns to it, try again.
    has_run = any(run.source_file_id == archived.source_file_id for run in runs)
    return Copy(archived.source_file_id, download.validators, state.copy is not None and has_run)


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
