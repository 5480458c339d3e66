"""A visit to a resource: download it if it changed, land it, and record the outcome."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from openarg_assets.database import Connection, explained, statement
from openarg_assets.errors import DatabaseUnavailableError, ErrorCategory, category_of
from openarg_assets.harvest.fetching import check_content, check_probe, expected_cap
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane
from openarg_assets.harvest.outcomes import Harvest, Outcome
from openarg_assets.landing.land import land, parser_version
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.landing.small_landings import MAX_FILE_BYTES, land_together
from openarg_assets.portals.listing import digest, text
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.errors import TooLargeError
from source_files.download.request import Download, Validators
from source_files.identify import Format
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile, UnpackLimits

MAX_UNFINISHED_READS = 3
MAX_NEEDLESS_PROBES = 50  # A HEAD doubles the requests, so formats of small files soon get none.
MAX_MESSAGE_LENGTH = 2000
# The same bytes would be refused again for these reasons, so they are not read a second time.
FAULTS_OF_THE_FILE = frozenset(
    {
        ErrorCategory.HTML_AS_DATA,
        ErrorCategory.UNSUPPORTED_FORMAT,
        ErrorCategory.EMPTY,
        ErrorCategory.PARSE_ERROR,
        ErrorCategory.POLICY_TOO_LARGE,
        ErrorCategory.OUT_OF_MEMORY,
        ErrorCategory.INTERRUPTED,
    }
)


class DueResource(NamedTuple):
    """A resource that awaits a visit."""

    identity: str
    source_id: str
    title: str
    url: str
    format: str
    validators: dict[str, Any] | None
    content_hash: str | None
    settled: bool
    """The bytes last downloaded are live, or were refused, under today's rules."""
    unfinished_reads: int


class Fetched(NamedTuple):
    """A resource whose new bytes await their landing."""

    due: DueResource
    download: Download


class Stopped(BaseException):
    """The harvest is ending, and the resource stays due."""


@dataclass(frozen=True)
class Visitor:
    """Visits the resources of one portal in one lane. Threads share it."""

    harvest: Harvest
    lane: Lane
    downloader: Downloader
    folder: Path
    stopping: threading.Event = field(default_factory=threading.Event)
    _needless_probes: Counter[str] = field(default_factory=Counter)
    _download_numbers: Iterator[int] = field(default_factory=count)

    def fetch(self, db: Connection, due: DueResource) -> Outcome | Fetched:
        """Whatever is wrong with the resource is an outcome. Only an outage of Postgres raises."""
        path = self.folder / f"download-{next(self._download_numbers)}"
        with explained(due.identity):
            if due.unfinished_reads >= MAX_UNFINISHED_READS:
                cause = f"{due.unfinished_reads} harvests in a row died while reading it"
                return self._fail(db, due, ErrorCategory.INTERRUPTED, cause, counted=True)
            try:
                download = self._download(due, path)
            except Exception as error:  # Even a fault of our own must not stop the other files.
                return self._after_error(db, due, error, path, counted=False)
            if download and not (due.settled and download.sha256 == due.content_hash):
                return Fetched(due, download)
            path.unlink(missing_ok=True)
            return self._confirm(db, due, download)

    def is_worth_grouping(self, fetched: Fetched) -> bool:
        """Whether it is a small text file, seen for the first time."""
        due, download = fetched
        if (
            due.content_hash
            or download.size_bytes > MAX_FILE_BYTES
            or not self.harvest.use_raw_layer
        ):
            return False
        found = SourceFile(download.path).format
        is_text = found in (Format.DELIMITED, Format.JSON)
        return is_text and download.size_bytes <= self.harvest.caps.of(found)

    def land(self, db: Connection, group: Sequence[Fetched]) -> Iterator[Outcome]:
        """One file of any kind, or several that are worth grouping."""
        with explained(group[0].due.identity):
            self._count_attempts(db, group)
            arrivals = list(map(self._arrival, group))
            landed = land_together(db, arrivals, self._read_options) if group[1:] else {}
            for (due, download), arrival in zip(group, arrivals, strict=True):
                try:
                    landing = landed.get(due.identity) or self._land_alone(db, arrival)
                except DatabaseUnavailableError:
                    raise
                except Exception as error:
                    yield self._after_error(db, due, error, download.path, counted=True)
                else:
                    status, tables, skipped = landing.status, landing.tables, landing.skipped
                    yield Outcome(due.identity, due.title, status, tables, skipped)
                download.path.unlink(missing_ok=True)

    def due(self, db: Connection, limit: int | None) -> list[DueResource]:
        """Those that have waited longest come first, so an interrupted harvest gains ground."""
        rows = db.execute(
            statement("harvest/due"),
            {
                "portal": self.harvest.portal_id,
                "heavy": self.lane is HEAVY,
                "rules": self._rules,
                "parser_version": parser_version(self._read_options),
                "schema": "raw" if self.harvest.use_raw_layer else "public",
                "limit": limit,
            },
        )
        return [DueResource(*row) for row in rows]

    def _download(self, due: DueResource, path: Path) -> Download | None:
        cap, site = self._cap(due), self.harvest.url
        if self.lane is LIGHT:
            cap = min(cap, self.harvest.caps.heavy)
            # On a later visit the conditional GET is the cheaper question.
            if due.content_hash is None and self._needless_probes[due.format] < MAX_NEEDLESS_PROBES:
                check_probe(self.downloader, due.url, cap, site)
                self._needless_probes[due.format] += 1
        known = Validators(**due.validators) if due.settled and due.validators else None
        return self.downloader.download(
            due.url, path, max_bytes=cap, known=known, site=site, progress=self._stop_if_asked
        )

    def _confirm(self, db: Connection, due: DueResource, download: Download | None) -> Outcome:
        values = {"identity": due.identity, "validators": _validators(download)}
        [row] = db.execute(statement("harvest/confirm"), values)
        if row.error_category is None:
            return Outcome(due.identity, due.title, "unchanged")
        category = ErrorCategory(row.error_category)
        return Outcome(
            due.identity, due.title, "failed", category=category, error=row.error_message
        )

    def _count_attempts(self, db: Connection, group: Sequence[Fetched]) -> None:
        """Committed before any parsing, so that a file which kills the process is found out."""
        attempts = (
            {
                "identity": due.identity,
                "content_hash": download.sha256,
                "validators": _validators(download),
            }
            for due, download in group
        )
        db.cursor().executemany(statement("harvest/count_attempt"), attempts)

    def _arrival(self, fetched: Fetched) -> Arrival:
        due, download = fetched
        return Arrival(
            self.harvest.portal_id,
            due.source_id,
            download.path,
            without_credentials(due.url),
            sha256=download.sha256,
            title=due.title,
            limits=UnpackLimits(max_bytes=self.harvest.caps.unpacked),
        )

    def _land_alone(self, db: Connection, arrival: Arrival) -> Landing:
        check_content(arrival.path, arrival.source_url, self.harvest.caps)
        return land(db, arrival, self._read_options, use_raw_layer=self.harvest.use_raw_layer)

    def _after_error(
        self, db: Connection, due: DueResource, error: Exception, path: Path, counted: bool
    ) -> Outcome:
        self._stop_if_asked()  # Ctrl-C also ends a reader's child, through no file's fault.
        if self.lane is LIGHT and self._fits_heavy_lane(due, error):
            db.execute(statement("harvest/defer"), [due.identity])
            return Outcome(due.identity, due.title, "deferred")
        return self._fail(db, due, _category(error, path), str(error) or repr(error), counted)

    def _fail(
        self, db: Connection, due: DueResource, category: ErrorCategory, message: str, counted: bool
    ) -> Outcome:
        message = text(message)[:MAX_MESSAGE_LENGTH]
        db.execute(
            statement("harvest/record_failure"),
            {
                "identity": due.identity,
                "category": category.value,
                "message": message,
                "attempts": 0 if counted else 1,
                "rules": self._rules if counted and category in FAULTS_OF_THE_FILE else None,
            },
        )
        return Outcome(due.identity, due.title, "failed", category=category, error=message)

    def _fits_heavy_lane(self, due: DueResource, error: Exception) -> bool:
        if isinstance(error, TooLargeError):
            return error.size <= self._cap(due)
        return category_of(error) is ErrorCategory.OUT_OF_MEMORY

    def _cap(self, due: DueResource) -> int:
        return expected_cap(self.harvest.caps, due.url, due.format)

    def _stop_if_asked(self, *_: object) -> None:
        if self.stopping.is_set():
            raise Stopped

    @cached_property
    def _read_options(self) -> ReadOptions:
        portal = self.harvest.portal
        return ReadOptions(
            encoding=portal.encoding,
            date_order=portal.date_order,
            scratch=self.folder,
            memory_bytes=self.lane.memory_bytes,
        )

    @cached_property
    def _rules(self) -> str:
        """Everything besides a file's bytes that decides whether it is refused."""
        return digest(f"{parser_version(self._read_options)} {self.harvest.caps}")


def _category(error: Exception, path: Path) -> ErrorCategory:
    category = category_of(error)
    if category is ErrorCategory.UNSUPPORTED_FORMAT:
        common = {Format.WEB_PAGE: ErrorCategory.HTML_AS_DATA, Format.EMPTY: ErrorCategory.EMPTY}
        return common.get(SourceFile(path).format, category)
    return category


def _validators(download: Download | None) -> str | None:
    return msgspec.json.encode(download.validators).decode() if download else None
