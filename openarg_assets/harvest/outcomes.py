"""What a harvest is given, and what it gives back."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from openarg_assets.errors import ErrorCategory
from openarg_assets.harvest.size_caps import SizeCaps
from openarg_assets.landing.outcomes import LandedTable
from openarg_assets.portals.portal import Portal, url_of
from source_files.download.request import DownloadPolicy

Status = Literal["failed", "landed", "deferred", "unchanged"]


@dataclass(frozen=True)
class Harvest:
    """One portal, and all that is needed to harvest it."""

    portal_id: str
    portal: Portal
    postgres_url: str
    scratch: Path
    caps: SizeCaps = field(default_factory=SizeCaps)
    use_raw_layer: bool = True
    policy: DownloadPolicy = field(default_factory=DownloadPolicy)

    @property
    def url(self) -> str:
        return url_of(self.portal_id, self.portal)


@dataclass(frozen=True)
class Crawl:
    """One reading of a catalogue."""

    kind: str
    listed: int
    selected: int
    """Those that pass the filters and will be visited."""
    skipped: int
    """Those that pass the filters, but are documents, pictures or map services."""
    problem: str | None
    """Why the catalogue could not be read to its end."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one visit to a resource came to. A `deferred` one awaits the heavy lane."""

    identity: str
    title: str
    status: Status
    tables: list[LandedTable] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why each sheet or member that gave no table was left out."""
    category: ErrorCategory | None = None
    error: str | None = None

    @property
    def rows(self) -> int | None:
        return sum(table.rows for table in self.tables) if self.tables else None

    @property
    def detail(self) -> str:
        """The error, or where the rows are and what a reader of them should know."""
        if not self.tables:
            return f"{self.category}: {self.error}" if self.error else ""
        facts = {
            "more tables": len(self.tables) - 1,
            "parts without a table": len(self.skipped),
            "rows set aside": sum(table.rows_set_aside for table in self.tables),
            "view held back by": ", ".join(n for t in self.tables for n in t.view_blocked_by),
        }
        return "; ".join([self.tables[0].view, *(f"{k}: {v}" for k, v in facts.items() if v)])


def tally(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = Counter(outcome.status for outcome in outcomes)
    return {status: counts[status] for status in get_args(Status)}


def worst_first(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda each: (get_args(Status).index(each.status), each.identity))
