"""Each portal in a few figures."""

from datetime import datetime
from typing import NamedTuple

from openarg_assets.database import Connection, explained, statement


class PortalCounts(NamedTuple):
    portal: str
    resources: int
    tables: int
    rows: int
    failed: int
    held: int
    skipped: int
    due: int
    crawled_at: datetime | None
    """When its catalogue was last read without a problem."""


def portal_counts(db: Connection, portal: str | None = None) -> list[PortalCounts]:
    """Of one portal, or of each that has been crawled or landed by hand."""
    with explained("cannot count the portals' resources"):
        rows = db.execute(statement("health/portal_counts"), {"portal": portal})
    return [PortalCounts(*row) for row in rows]


def portal_revisions(db: Connection) -> dict[str, str]:
    """For each portal, a text that changes whenever civiclake changes what its checks read."""
    with explained("cannot read the registry"):
        return dict(db.execute(statement("health/portal_revisions")).fetchall())
