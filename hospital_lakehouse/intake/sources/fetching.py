"""Bring the file at a URL into the archive, unless the archive has it already."""

import re
from datetime import UTC, datetime, timedelta

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS, HospitalError, UnreadableFileError
from hospital_lakehouse.intake.archive import Admission, admit_snapshot, find_admission, is_admitted
from hospital_lakehouse.intake.sources.links import Link
from hospital_lakehouse.intake.sources.publishers import is_web_url
from hospital_lakehouse.intake.sources.url_state import Copy, changing_state
from hospital_lakehouse.readers.limits import MAX_FILE_BYTES
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.request import Download, DownloadPolicy, Validators
from source_files.download.transfer import Progress
from source_files.identify import Format, identify_head

ON_REQUEST = DownloadPolicy(language="en-US,en;q=0.9")
# A server that states no length can cut a file short, and then vouch for it with 304s.
TRUST_REFUSED_FOR = timedelta(days=7)
# Error replies are shorter than this. A longer text is left for the readers to judge.
ERROR_REPLY_BYTES = 1 << 16

_PRICE_FILE_FIELD = re.compile(rb"hospital.?name|standard.?charge", re.IGNORECASE)


def fetch(
    lake: Lake,
    downloader: Downloader,
    link: Link,
    *,
    repair: bool = False,
    honour_robots: bool = False,
    progress: Progress | None = None,
) -> Admission:
    """Ask for the file, on condition that it has changed. A failure is recorded, and raised."""
    if not is_web_url(link.url):
        raise HospitalError("The source is not a well-formed http:// or https:// address.")
    with changing_state(lake, link.publisher_id, link.url) as state, lake.scratch() as scratch:
        try:
            download = downloader.download(
                link.url,
                scratch / "download",
                max_bytes=MAX_FILE_BYTES,
                known=None if repair else _validators(lake, link, state.copy),
                site=link.site,
                honour_robots=honour_robots,
                progress=progress,
            )
            if download:
                state.copy = _archived(lake, link, download, state.copy, repair)
        except REFUSALS as error:
            state.failure = str(error)
            raise
        state.failure = None
    assert state.copy, "a server is believed to have nothing new only if it was told of a copy"
    return find_admission(lake, link.publisher_id, state.copy.source_file_id)


def _validators(lake: Lake, link: Link, copy: Copy | None) -> Validators | None:
    if copy is None or not is_admitted(lake, link.publisher_id, copy.source_file_id):
        return None
    if copy.refusal and datetime.now(UTC) - copy.downloaded_at > TRUST_REFUSED_FOR:
        return None
    return copy.validators


def _archived(lake: Lake, link: Link, download: Download, known: Copy | None, repair: bool) -> Copy:
    name = without_credentials(link.url)
    _require_file(download, name)
    admit_snapshot(lake, download.path, download.sha256, link.publisher_id, name, repair=repair)
    copy = Copy(download.sha256, download.validators, datetime.now(UTC))
    if known and known.source_file_id == copy.source_file_id:
        copy.loads_begun, copy.refusal = known.loads_begun, known.refusal
    return copy


def _require_file(download: Download, name: str) -> None:
    """Many servers send their error, login or maintenance page with status 200."""
    with download.path.open("rb") as stream:
        head = stream.read(ERROR_REPLY_BYTES)
    found = identify_head(head)
    if found in (Format.WEB_PAGE, Format.XML, Format.EMPTY):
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
