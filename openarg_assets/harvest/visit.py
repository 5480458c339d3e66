"""A visit to a resource: download it if it changed, land it, and record the outcome."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from openarg_assets.database import explained, statement
from openarg_assets.errors import DatabaseUnavailableError, ErrorCategory, category_of
from openarg_assets.harvest.due import DueResource
from openarg_assets.harvest.fetching import check_content, downloaded_file, expected_cap
from openarg_assets.harvest.lanes import LIGHT, Session
from openarg_assets.harvest.outcomes import Outcome
from openarg_assets.landing.land import land
from openarg_assets.landing.outcomes import Arrival, Landing
from openarg_assets.landing.small_landings import MAX_FILE_BYTES, land_together
from openarg_assets.portals.listing import digest, text
from source_files.download.errors import TooLargeError
from source_files.download.replies import check_size
from source_files.download.request import Download, Validators
from source_files.errors import MetadataError, SourceError
from source_files.identify import Format
from source_files.unpack import SourceFile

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
_CATEGORIES_BY_FORMAT = {
    Format.WEB_PAGE: ErrorCategory.HTML_AS_DATA,
    Format.EMPTY: ErrorCategory.EMPTY,
}


class Fetched(NamedTuple):
    """A resource whose new bytes await their landing."""

    due: DueResource
    download: Download
    file: SourceFile
    unpacked_hash: str | None

    @property
    def is_new(self) -> bool:
        """The same files zipped again are not."""
        is_repacked = self.unpacked_hash and self.unpacked_hash == self.due.unpacked_hash
        return not (is_repacked or self.download.sha256 == self.due.content_hash)

    @property
    def validators(self) -> str:
        return msgspec.json.encode(self.download.validators).decode()


class Stopped(BaseException):
    """The harvest is ending, and the resource stays due."""


class Visitor(Session, frozen=True):
    """Visits a portal's resources. Each thread has a copy, with its own `db` and `unchanged`."""

    stopping: threading.Event = msgspec.field(default_factory=threading.Event)
    needless_probes: Counter[str] = msgspec.field(default_factory=Counter)
    unchanged: list[dict[str, str | None]] = msgspec.field(default_factory=list)
    """The resources that await `record_unchanged`."""

    def fetch(self, due: DueResource) -> Outcome | Fetched:
        """Whatever is wrong with the resource is an outcome. Only an outage of Postgres raises."""
        path = self.folder / f"download-{digest(due.identity)}"
        with explained(due.identity):
            if due.rules.options.skip:
                return self._skip(due, SKIPPED_BY_SETTING)
            if due.unfinished_reads >= MAX_UNFINISHED_READS:
                cause = f"{due.unfinished_reads} harvests in a row died while reading it"
                return self._fail(due, ErrorCategory.INTERRUPTED, cause, was_read=True)
            try:
                fetched = self._download(due, path)
            except Exception as error:  # Even a fault of our own must not stop the other files.
                return self._after_error(due, error, None)
            if fetched and (fetched.is_new or not due.earlier):
                return fetched
        assert due.earlier  # Without one, the request is not conditional.
        if fetched:
            path.unlink()
        validators = fetched and fetched.validators
        self.unchanged.append({"identity": due.identity, "validators": validators})
        return due.earlier

    def record_unchanged(self) -> None:
        """Recording each by itself would take a fifth of a harvest that finds nothing new."""
        if self.unchanged:
            self.db.cursor().executemany(statement("harvest/confirm"), self.unchanged)
            self.unchanged.clear()

    def is_worth_grouping(self, fetched: Fetched) -> bool:
        """Whether it is a small text file that no harvest has died on."""
        due, download, file, _ = fetched
        return (
            self.harvest.use_raw_layer
            and not due.unfinished_reads
            and file.format in (Format.DELIMITED, Format.JSON)
            and download.size_bytes <= min(MAX_FILE_BYTES, self.harvest.caps.of(file.format))
        )

    def land(self, group: Sequence[Fetched]) -> Iterator[Outcome]:
        """One file of any kind, or several that are worth grouping."""
        with explained(group[0].due.identity):
            self._count_attempts(group)
            files = [(self._arrival(each), each.due.rules.reading) for each in group]
            landed = land_together(self.db, files) if len(group) > 1 else {}
            for fetched in group:
                due, file = fetched.due, fetched.file
                try:
                    landing = landed.get(due.identity) or self._land_alone(fetched)
                except DatabaseUnavailableError:
                    raise
                except Exception as error:
                    yield self._after_error(due, error, file)
                else:
                    yield Outcome.of(due.identity, due.title, landing)
                file.path.unlink(missing_ok=True)

    def _download(self, due: DueResource, path: Path) -> Fetched | None:
        """None if the server says that the file has not changed."""
        cap, site = self._cap(due), self.harvest.url
        if self.lane is LIGHT:
            cap = min(cap, self.harvest.caps.heavy)
            # On a later visit the conditional GET is the cheaper question.
            if due.content_hash is None and self.needless_probes[due.format] < MAX_NEEDLESS_PROBES:
                check_size(due.url, self.downloader.probe(due.url, site=site), cap)
                self.needless_probes[due.format] += 1
        known = Validators(**due.validators) if due.earlier and due.validators else None
        download = self.downloader.download(
            due.url, path, max_bytes=cap, known=known, site=site, progress=self._stop_if_asked
        )
        if download is None:
            return None
        file = downloaded_file(download, due.url, self.harvest.caps)
        return Fetched(due, download, file, _unpacked_hash(file))

    def _count_attempts(self, group: Sequence[Fetched]) -> None:
        """Committed before any parsing, so that a file which kills the process is found out."""
        attempts = (
            {
                "identity": fetched.due.identity,
                "content_hash": fetched.download.sha256,
                "unpacked_hash": fetched.unpacked_hash,
                "validators": fetched.validators,
            }
            for fetched in group
        )
        self.db.cursor().executemany(statement("harvest/count_attempt"), attempts)

    def _arrival(self, fetched: Fetched) -> Arrival:
        due, download, file, _ = fetched
        return Arrival(
            self.harvest.portal_id,
            due.source_id,
            file,
            source_url=file.label,
            sha256=download.sha256,
            title=due.title,
            is_download=True,
            max_rows_lost=due.rules.options.share_allowed_lost,
        )

    def _land_alone(self, fetched: Fetched) -> Landing:
        check_content(fetched.file, self.harvest.caps)
        arrival, options = self._arrival(fetched), fetched.due.rules.reading
        return land(self.db, arrival, options, use_raw_layer=self.harvest.use_raw_layer)

    def _after_error(self, due: DueResource, error: Exception, file: SourceFile | None) -> Outcome:
        """There is no `file` if the download itself failed."""
        self._stop_if_asked()  # Ctrl-C also ends a reader's child, through no file's fault.
        if self.lane is LIGHT and self._fits_heavy_lane(due, error):
            self.db.execute(statement("harvest/defer"), [due.identity])
            return Outcome(due.identity, due.title, "deferred")
        if isinstance(error, MetadataError) and not due.has_landed:
            return self._skip(due, text(str(error)), refused_under=due.rules.digest)
        category = category_of(error)
        if file and category is ErrorCategory.UNSUPPORTED_FORMAT:
            category = _CATEGORIES_BY_FORMAT.get(file.format, category)
        return self._fail(due, category, str(error) or repr(error), was_read=file is not None)

    def _fail(
        self, due: DueResource, category: ErrorCategory, message: str, *, was_read: bool
    ) -> Outcome:
        message = text(message)[:MAX_MESSAGE_LENGTH]
        values = {
            "identity": due.identity,
            "category": category.value,
            "message": message,
            "attempts": 0 if was_read else 1,  # A read is counted before it begins.
            "rules": due.rules.digest if was_read and category in FAULTS_OF_THE_FILE else None,
        }
        self.db.execute(statement("harvest/record_failure"), values)
        return Outcome(due.identity, due.title, "failed", category=category, error=message)

    def _skip(self, due: DueResource, reason: str, refused_under: str | None = None) -> Outcome:
        """A file that is skipped for its content is not fetched again until it changes."""
        values = {"identity": due.identity, "reason": reason, "rules": refused_under}
        self.db.execute(statement("harvest/skip"), values)
        return Outcome(due.identity, due.title, "skipped", error=reason)

    def _fits_heavy_lane(self, due: DueResource, error: Exception) -> bool:
        if isinstance(error, TooLargeError):
            return error.size <= self._cap(due)
        return category_of(error) is ErrorCategory.OUT_OF_MEMORY

    def _cap(self, due: DueResource) -> int:
        return expected_cap(self.harvest.caps, due.url, due.format)

    def _stop_if_asked(self, *_: object) -> None:
        if self.stopping.is_set():
            raise Stopped


def _unpacked_hash(file: SourceFile) -> str | None:
    with suppress(SourceError):  # Its landing says what is wrong with it.
        return file.unpacked_digest()
    return None
