"""What a harvest is given, and what it gives back."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec

from openarg_assets.errors import ErrorCategory
from openarg_assets.harvest.options import ResourceTable, SizeCaps
from openarg_assets.landing.outcomes import Hold, LandedTable, Landing
from openarg_assets.portals.portal import Portal, url_of
from source_files.download.request import DownloadPolicy

VisitStatus = Literal["failed", "held", "landed", "deferred", "skipped", "unchanged"]


class Harvest(msgspec.Struct, frozen=True):
    """One portal, and all that is needed to harvest it."""

    portal_id: str
    portal: Portal
    postgres_url: str
    scratch: Path
    caps: SizeCaps = msgspec.field(default_factory=SizeCaps)
    use_raw_layer: bool = True
    policy: DownloadPolicy = msgspec.field(default_factory=DownloadPolicy)
    resources: Mapping[str, ResourceTable] = {}

    @property
    def url(self) -> str:
        return url_of(self.portal_id, self.portal)


class Crawl(msgspec.Struct, frozen=True):
    """One reading of a catalog."""

    kind: str
    listed: int
    selected: int
    """Those that pass the filters and will be visited."""
    skipped: int
    """Those that pass the filters, but are documents, pictures or map services."""
    problem: str | None
    """Why the catalog could not be read to its end."""


class Outcome(msgspec.Struct, frozen=True):
    """What one visit to a resource came to. A `deferred` one awaits the heavy lane."""

    identity: str
    title: str
    status: VisitStatus
    tables: list[LandedTable] = []
    skipped: list[str] = []
    """Why each sheet or member that gave no table was left out."""
    category: ErrorCategory | None = None
    error: str | None = None
    hold: Hold | None = None
    rolled_back: bool = False

    @classmethod
    def of(cls, identity: str, title: str, landing: Landing) -> "Outcome":
        status = "landed" if landing.status == "promoted" else landing.status
        return cls(
            identity,
            title,
            status,
            landing.tables,
            landing.skipped,
            hold=landing.hold,
            rolled_back=landing.rolled_back,
        )

    @property
    def rows(self) -> int | None:
        return sum(table.rows for table in self.tables) if self.tables else None


class TableOutcome(NamedTuple):
    """A line of a harvest's report: one table, or a resource that gave none."""

    resource: str
    title: str
    outcome: VisitStatus
    view: str | None
    version: int | None
    rows: int | None
    detail: str


def table_outcomes(
    outcomes: Iterable[Outcome], *, with_warnings: bool = True
) -> list[TableOutcome]:
    """Worst first. What concerns a whole file is said on the line of its first table."""
    lines = []
    for outcome in worst_first(outcomes):
        identity, title, status = outcome.identity, outcome.title, outcome.status
        facts = _file_facts(outcome)
        if not outcome.tables:
            lines.append(TableOutcome(identity, title, status, None, None, None, "; ".join(facts)))
        for table in outcome.tables:
            detail = "; ".join([*facts, *_table_facts(table, with_warnings)])
            place = (None if outcome.hold else table.view, table.version, table.rows)
            lines.append(TableOutcome(table.identity, title, status, *place, detail))
            facts = []
    return lines


def _file_facts(outcome: Outcome) -> list[str]:
    facts = [
        ": ".join(filter(None, (outcome.category, outcome.error))),
        str(outcome.hold or ""),
        "`raw promote` chose this version" if outcome.rolled_back else "",
        *(f"skipped {reason}" for reason in outcome.skipped),
    ]
    return [fact for fact in facts if fact]


def _table_facts(table: LandedTable, with_warnings: bool) -> list[str]:
    facts = [f"warning: {warning}" for warning in table.warnings if with_warnings]
    if table.view_blocked_by:
        facts.append(f"view held back by {', '.join(table.view_blocked_by)}")
    if table.rows_set_aside:
        facts.append(f"rows set aside: {table.rows_set_aside:,}")
    return facts


def tally(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = Counter(outcome.status for outcome in outcomes)
    return {status: counts[status] for status in get_args(VisitStatus)}


def worst_first(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(
        outcomes, key=lambda each: (get_args(VisitStatus).index(each.status), each.identity)
    )
