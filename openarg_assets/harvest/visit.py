"""A visit to a resource: download it if it changed, land it, and record the outcome."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from openarg_assets.database import Database, explained, statement
from openarg_assets.errors import DatabaseUnavailableError, ErrorCategory, category_of
from openarg_assets.harvest.fetching import check_content, expected_cap
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane
from openarg_assets.harvest.options import ResourceOptions, options_of
from openarg_assets.harvest.outcomes import Harvest, Outcome
from openarg_assets.landing.land import land, parser_version
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.landing.registry import Edition, ResourceState, resource_states
from openarg_assets.landing.small_landings import MAX_FILE_BYTES, land_together
from openarg_assets.portals.listing import digest, text
from source_files.download.credentials import without_credentials
from source_files.download.downloader import Downloader
from source_files.download.errors import TooLargeError
from source_files.download.replies import check_size
from source_files.download.request import Download, Validators
from source_files.errors import MetadataError, SourceError
from source_files.identify import Format
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile, UnpackLimits

MAX_UNFINISHED_READS = 3
MAX_NEEDLESS_PROBES = 50  # A HEAD doubles the requests, so formats of small files soon get none.
MAX_MESSAGE_LENGTH = 2000
SKIPPED_BY_SETTING = "skip is set for it under [resources] in civiclake.toml"
# The same bytes would be refused again for these reasons, so they are not read a second time.
FAULTS_OF_THE_FILE = frozenset(
    {
        ErrorCategory.HTML_AS_DATA,
        ErrorCategory.UNSUPPORTED_FORMAT,
        ErrorCategory.EMPTY,
        ErrorCategory.PARSE_ERROR,
        ErrorCategory.FAILED_AUDIT,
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
    unpacked_hash: str | None
    has_landed: bool
    unfinished_reads: int
    options: ResourceOptions
    refused: bool
    """The bytes last downloaded were refused under today's rules."""
    landing: Landing | None
    """What became of those bytes, if they have no need to land again."""

    @property
    def settled(self) -> bool:
        return self.refused or self.landing is not None


class Fetched(NamedTuple):
    """A resource whose new bytes await their landing."""

    due: DueResource
    download: Download
    unpacked_hash: str | None

    @property
    def is_new(self) -> bool:
        """The same files zipped again are not."""
        is_repacked = self.unpacked_hash and self.unpacked_hash == self.due.unpacked_hash
        return not (is_repacked or self.download.sha256 == self.due.content_hash)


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

    def fetch(self, db: Database, due: DueResource) -> Outcome | Fetched:
        """Whatever is wrong with the resource is an outcome. Only an outage of Postgres raises."""
        path = self.folder / f"download-{next(self._download_numbers)}"
        with explained(due.identity):
            if due.options.skip:
                return _skip(db, due, SKIPPED_BY_SETTING)
            if due.unfinished_reads >= MAX_UNFINISHED_READS:
                cause = f"{due.unfinished_reads} harvests in a row died while reading it"
                return self._fail(db, due, ErrorCategory.INTERRUPTED, cause, counted=True)
            try:
                download = self._download(due, path)
            except Exception as error:  # Even a fault of our own must not stop the other files.
                return self._after_error(db, due, error, path, counted=False)
            if download:
                fetched = Fetched(due, download, self._unpacked_hash(path))
                if fetched.is_new or not due.settled:
                    return fetched
            path.unlink(missing_ok=True)
            return self._confirm(db, due, download)

    def is_worth_grouping(self, fetched: Fetched) -> bool:
        """Whether it is a small text file that no harvest has died on."""
        due, download, _ = fetched
        if (
            due.unfinished_reads
            or download.size_bytes > MAX_FILE_BYTES
            or not self.harvest.use_raw_layer
        ):
            return False
        found = SourceFile(download.path).format
        is_text = found in (Format.DELIMITED, Format.JSON)
        return is_text and download.size_bytes <= self.harvest.caps.of(found)

    def land(self, db: Database, group: Sequence[Fetched]) -> Iterator[Outcome]:
        """One file of any kind, or several that are worth grouping."""
        with explained(group[0].due.identity):
            self._count_attempts(db, group)
            files = [(self._arrival(each), self._read_options(each.due.options)) for each in group]
            landed = land_together(db, files) if group[1:] else {}
            for (due, download, _), file in zip(group, files, strict=True):
                try:
                    landing = landed.get(due.identity) or self._land_alone(db, *file)
                except DatabaseUnavailableError:
                    raise
                except Exception as error:
                    yield self._after_error(db, due, error, download.path, counted=True)
                else:
                    yield Outcome.of(due.identity, due.title, landing)
                download.path.unlink(missing_ok=True)

    def due(self, db: Database, limit: int | None) -> list[DueResource]:
        """Those that have waited longest come first, so an interrupted harvest gains ground."""
        values = {"portal": self.harvest.portal_id, "heavy": self.lane is HEAVY, "limit": limit}
        rows = db.execute(statement("harvest/due"), values).fetchall()
        states = resource_states(db, (row.identity for row in rows if row.content_hash))
        return [self._as_due(row, states.get(row.identity)) for row in rows]

    def _as_due(self, row: Any, state: ResourceState | None) -> DueResource:
        options = options_of(row.identity, self.harvest.resources, self.harvest.portal)
        landing = None
        if state and not row.was_refused and all(each.view_exists for each in state.live):
            landing = state.earlier_landing(
                Edition(row.content_hash, parser_version(options)),
                use_raw_layer=self.harvest.use_raw_layer,
                is_download=True,
                may_shrink=options.may_shrink,
            )
        refused = row.was_refused and row.refused_under == self._rules(options)
        stored = {
            name: value for name, value in row._asdict().items() if name in DueResource._fields
        }
        return DueResource(**stored, options=options, refused=refused, landing=landing)

    def _download(self, due: DueResource, path: Path) -> Download | None:
        cap, site = self._cap(due), self.harvest.url
        if self.lane is LIGHT:
            cap = min(cap, self.harvest.caps.heavy)
            # On a later visit the conditional GET is the cheaper question.
            if due.content_hash is None and self._needless_probes[due.format] < MAX_NEEDLESS_PROBES:
                check_size(due.url, self.downloader.probe(due.url, site=site), cap)
                self._needless_probes[due.format] += 1
        known = Validators(**due.validators) if due.settled and due.validators else None
        return self.downloader.download(
            due.url, path, max_bytes=cap, known=known, site=site, progress=self._stop_if_asked
        )

    def _unpacked_hash(self, path: Path) -> str | None:
        limits = UnpackLimits(max_bytes=self.harvest.caps.unpacked)
        with suppress(SourceError):  # Its landing says what is wrong with it.
            return SourceFile(path, limits=limits).unpacked_digest()
        return None

    def _confirm(self, db: Database, due: DueResource, download: Download | None) -> Outcome:
        values = {"identity": due.identity, "validators": _validators(download)}
        [row] = db.execute(statement("harvest/confirm"), values)
        if due.landing:
            return Outcome.of(due.identity, due.title, due.landing)
        if row.status == "skipped":
            return Outcome(due.identity, due.title, "skipped", error=row.error_message)
        category = ErrorCategory(row.error_category)
        return Outcome(
            due.identity, due.title, "failed", category=category, error=row.error_message
        )

    def _count_attempts(self, db: Database, group: Sequence[Fetched]) -> None:
        """Committed before any parsing, so that a file which kills the process is found out."""
        attempts = (
            {
                "identity": due.identity,
                "content_hash": download.sha256,
                "unpacked_hash": unpacked_hash,
                "validators": _validators(download),
            }
            for due, download, unpacked_hash in group
        )
        db.cursor().executemany(statement("harvest/count_attempt"), attempts)

    def _arrival(self, fetched: Fetched) -> Arrival:
        due, download, _ = fetched
        return Arrival(
            self.harvest.portal_id,
            due.source_id,
            download.path,
            without_credentials(due.url),
            sha256=download.sha256,
            title=due.title,
            limits=UnpackLimits(max_bytes=self.harvest.caps.unpacked),
            is_download=True,
            may_shrink=due.options.may_shrink,
        )

    def _land_alone(self, db: Database, arrival: Arrival, options: ReadOptions) -> Landing:
        check_content(arrival.path, arrival.source_url, self.harvest.caps)
        return land(db, arrival, options, use_raw_layer=self.harvest.use_raw_layer)

    def _after_error(
        self, db: Database, due: DueResource, error: Exception, path: Path, counted: bool
    ) -> Outcome:
        self._stop_if_asked()  # Ctrl-C also ends a reader's child, through no file's fault.
        if self.lane is LIGHT and self._fits_heavy_lane(due, error):
            db.execute(statement("harvest/defer"), [due.identity])
            return Outcome(due.identity, due.title, "deferred")
        if isinstance(error, MetadataError) and not due.has_landed:
            return _skip(db, due, text(str(error)), self._rules(due.options))
        return self._fail(db, due, _category(error, path), str(error) or repr(error), counted)

    def _fail(
        self, db: Database, due: DueResource, category: ErrorCategory, message: str, counted: bool
    ) -> Outcome:
        message = text(message)[:MAX_MESSAGE_LENGTH]
        is_refusal = counted and category in FAULTS_OF_THE_FILE
        db.execute(
            statement("harvest/record_failure"),
            {
                "identity": due.identity,
                "category": category.value,
                "message": message,
                "attempts": 0 if counted else 1,
                "rules": self._rules(due.options) if is_refusal else None,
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

    def _read_options(self, options: ResourceOptions) -> ReadOptions:
        memory = self.lane.memory_bytes
        return ReadOptions(**options.stated(), scratch=self.folder, memory_bytes=memory)

    def _rules(self, options: ResourceOptions) -> str:
        """Everything besides a file's bytes that decides whether it is refused."""
        parser = parser_version(options)
        return digest(f"{parser} {self.harvest.caps} {options.may_shrink}")


def _skip(db: Database, due: DueResource, reason: str, rules: str | None = None) -> Outcome:
    """With `rules`, it is skipped for its content, which is not fetched again until it changes."""
    values = {"identity": due.identity, "reason": reason, "rules": rules}
    db.execute(statement("harvest/skip"), values)
    return Outcome(due.identity, due.title, "skipped", error=reason)


def _category(error: Exception, path: Path) -> ErrorCategory:
    category = category_of(error)
    if category is ErrorCategory.UNSUPPORTED_FORMAT:
        common = {Format.WEB_PAGE: ErrorCategory.HTML_AS_DATA, Format.EMPTY: ErrorCategory.EMPTY}
        return common.get(SourceFile(path).format, category)
    return category


def _validators(download: Download | None) -> str | None:
    return msgspec.json.encode(download.validators).decode() if download else None
