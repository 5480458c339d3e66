"""Ask many publishers' URLs whether they have changed, and load the files that are new."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue

import msgspec
from msgspec.structs import replace

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.intake.record import ArchivedFile, UrlState, read_record
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs.catalog import history, registered_runs
from hospital_lakehouse.runs.offers import terms_of
from hospital_lakehouse.sources.fetching import ON_REQUEST, SiteIndexes, fetch, load_fetched
from hospital_lakehouse.sources.links import FetchResult, Link, LinkStatus
from hospital_lakehouse.sources.load_pool import LoadPool
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.request import DownloadPolicy

UNATTENDED = replace(ON_REQUEST, seconds_between_requests=1)
HOSTS_AT_ONCE = 8


class _Waiting(msgspec.Struct, frozen=True):
    """A downloaded file that is yet to be loaded."""

    link: Link
    archived: ArchivedFile
    options: LoadOptions
    unfinished_loads: int


def poll(
    lake: Lake,
    links: Iterable[Link],
    options_of: Callable[[str], LoadOptions],
    policy: DownloadPolicy = UNATTENDED,
) -> Iterator[FetchResult]:
    """One result for each link, as it ends. No publisher's failure stops another."""
    if not (links := list(links)):
        return
    suspects: list[_Waiting] = []
    answers: SimpleQueue[FetchResult | _Waiting | Future[FetchResult]] = SimpleQueue()

    def ask_host(host_links: list[Link]) -> None:
        for link in host_links:
            answers.put(_ask(lake, downloader, indexes, options_of, link))

    # The hosts' threads do not keep the process alive, so Ctrl-C ends a long download at once.
    with (
        LoadPool(lake, options_of(links[0].publisher_id).engine, len(links)) as loads,
        Downloader(policy) as downloader,
        ThreadPool(HOSTS_AT_ONCE) as hosts,
    ):
        indexes, unsettled = SiteIndexes(downloader), len(links)
        # A host is asked by one thread, so the others never queue for its pace.
        hosts.map_async(ask_host, _by_host(links), chunksize=1)
        while unsettled > len(suspects):
            answer = answers.get()
            if not isinstance(answer, _Waiting):
                unsettled -= 1
                yield answer if isinstance(answer, FetchResult) else answer.result()
            elif answer.unfinished_loads:
                suspects.append(answer)
            else:
                loads.submit(_load, lake, loads, answer).add_done_callback(answers.put)
        # A file whose load has crashed before goes last and alone, so that it harms no other.
        for file in sorted(suspects, key=lambda file: file.unfinished_loads):
            yield _load(lake, loads, file)


def _by_host(links: Iterable[Link]) -> list[list[Link]]:
    """The hosts with the most links come first, as they take longest."""
    hosts = defaultdict(list)
    for link in links:
        hosts[link.host].append(link)
    return sorted(hosts.values(), key=len, reverse=True)


def _ask(
    lake: Lake,
    downloader: Downloader,
    indexes: SiteIndexes,
    options_of: Callable[[str], LoadOptions],
    link: Link,
) -> FetchResult | _Waiting:
    try:
        archived = fetch(lake, downloader, link, indexes=indexes)
        options = options_of(link.publisher_id)
        record = read_record(lake, link.publisher_id)
        copy, file = record.url_state(link.url).copy, record.supplied(archived.source_file_id)
        has_returned = copy and copy.has_returned
        if not has_returned and (file.removed or _was_loaded(lake, archived, options)):
            return _result(lake, link, LinkStatus.UNCHANGED)
        if file.refusal and file.refusal.terms == terms_of(archived, options):
            return _result(lake, link, LinkStatus.LOAD_FAILED, file.refusal.message)
    except Exception as error:
        return _result(lake, link, LinkStatus.DOWNLOAD_FAILED, _problem(link, error))
    return _Waiting(link, archived, options, file.unfinished_loads)


def _was_loaded(lake: Lake, archived: ArchivedFile, options: LoadOptions) -> bool:
    """The catalog decides this, and not the server: a 304 may follow a load that crashed."""
    return any(
        run.source_file_id == archived.source_file_id
        and options.encoding in (None, run.stated_encoding)
        for run in history(registered_runs(lake.catalog, [archived.publisher_id]))
    )


def _load(lake: Lake, loads: LoadPool, file: _Waiting) -> FetchResult:
    try:
        loads.load(partial(load_fetched, lake, file.link, file.archived), file.options)
    except Exception as error:
        return _result(lake, file.link, LinkStatus.LOAD_FAILED, _problem(file.link, error))
    return _result(lake, file.link, LinkStatus.LOADED)


def _result(lake: Lake, link: Link, status: LinkStatus, problem: str = "") -> FetchResult:
    state = UrlState(without_credentials(link.url))
    with suppress(Exception):  # The problem may be that the lake cannot be read.
        state = read_record(lake, link.publisher_id).url_state(link.url)
    return FetchResult(link.publisher_id, state.url, status, problem, state.index_failure or "")


def _problem(link: Link, error: Exception) -> str:
    if isinstance(error, (*REFUSALS, CatalogError, OSError)):
        return str(error)
    logging.getLogger(__name__).error("Fetching for %s failed", link.publisher_id, exc_info=error)
    return f"civiclake itself failed: {error!r}"
