"""Ask many publishers' URLs whether they have changed, and load the files that are new."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from multiprocessing.pool import ThreadPool

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import (
    REFUSALS,
    ContractError,
    OtherHospitalError,
    UnreadableFileError,
)
from hospital_lakehouse.ingest import load
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.intake.sources.fetching import ON_REQUEST, fetch
from hospital_lakehouse.intake.sources.links import Link, Status, Visit, by_host
from hospital_lakehouse.intake.sources.url_state import Refusal, changing_state, read_state
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import history, registered_runs
from source_files.download.downloader import Downloader
from source_files.download.request import DownloadPolicy
from source_files.errors import SourceError

UNATTENDED = replace(ON_REQUEST, seconds_between_requests=1)
HOSTS_AT_ONCE = 8

# The file's own faults. Any other, such as a full disk, is worth another try next time.
_LASTING = (UnreadableFileError, ContractError, OtherHospitalError, SourceError)


@dataclass(frozen=True)
class _Waiting:
    """A downloaded file that has no run yet."""

    link: Link
    admission: Admission
    options: LoadOptions
    loads_begun: int

    @property
    def terms(self) -> str:
        return f"{identity.run_id(self.admission, self.options)} {self.options.max_rejected}"


def poll(
    lake: Lake,
    links: Iterable[Link],
    options_of: Callable[[str], LoadOptions],
    policy: DownloadPolicy = UNATTENDED,
) -> Iterator[Visit]:
    """One visit for each link, as it ends. No publisher's failure stops another."""
    waiting = []
    _ = lake.storage, lake.catalog  # opened once, before the threads share them
    # This pool's threads do not keep the process alive, so Ctrl-C ends a long download at once.
    with Downloader(policy) as downloader, ThreadPool(HOSTS_AT_ONCE) as pool:
        ask = partial(_ask, lake, downloader, options_of)
        # A host is asked by one thread, so the others never queue for its pace.
        hosts = pool.imap_unordered(lambda own: list(map(ask, own)), by_host(links))
        for answer in chain.from_iterable(hosts):
            if isinstance(answer, Visit):
                yield answer
            else:
                waiting.append(answer)
    # A file that has killed a process before goes last.
    for file in sorted(waiting, key=lambda file: file.loads_begun):
        yield _load(lake, file)


def _ask(
    lake: Lake, downloader: Downloader, options_of: Callable[[str], LoadOptions], link: Link
) -> Visit | _Waiting:
    try:
        admission = fetch(lake, downloader, link, honour_robots=True)
        options = options_of(link.publisher_id)
        copy = read_state(lake, link.publisher_id, link.url).copy
        file = _Waiting(link, admission, options, copy.loads_begun if copy else 0)
        refusal = copy.refusal if copy else None
        if _has_run(lake, admission, options):
            if refusal:  # It has since been loaded by hand.
                _note_attempt(lake, file, refusal=None)
            return Visit(link.publisher_id, link.url, Status.UNCHANGED)
    except Exception as error:
        return _failure(link, Status.DOWNLOAD_FAILED, error)
    if refusal and refusal.terms == file.terms:
        return Visit(link.publisher_id, link.url, Status.LOAD_FAILED, refusal.message)
    return file


def _has_run(lake: Lake, admission: Admission, options: LoadOptions) -> bool:
    """The catalog decides this, and not the server: a 304 may follow a load that crashed."""
    return any(
        run.source_file_id == admission.source_file_id
        and options.encoding in (None, run.stated_encoding)
        for run in history(registered_runs(lake.catalog, [admission.publisher_id]))
    )


def _load(lake: Lake, file: _Waiting) -> Visit:
    link = file.link
    try:
        _note_attempt(lake, file, refusal=None)
        try:
            load(lake, file.admission, file.options)
        except _LASTING as error:
            _note_attempt(lake, file, Refusal(file.terms, str(error)))
            raise
    except Exception as error:
        return _failure(link, Status.LOAD_FAILED, error)
    return Visit(link.publisher_id, link.url, Status.LOADED)


def _note_attempt(lake: Lake, file: _Waiting, refusal: Refusal | None) -> None:
    with changing_state(lake, file.link.publisher_id, file.link.url) as state:
        if state.copy and state.copy.source_file_id == file.admission.source_file_id:
            state.copy.loads_begun, state.copy.refusal = file.loads_begun + 1, refusal


def _failure(link: Link, status: Status, error: Exception) -> Visit:
    if isinstance(error, (*REFUSALS, CatalogError, OSError)):
        return Visit(link.publisher_id, link.url, status, str(error))
    logging.getLogger(__name__).error("Fetching for %s failed", link.publisher_id, exc_info=error)
    return Visit(link.publisher_id, link.url, status, f"civiclake itself failed: {error!r}")
