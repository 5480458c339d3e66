"""Small files land side by side in the light lane, and large ones singly in the heavy lane."""

from dataclasses import dataclass

from openarg_assets.database import Database, explained, statement
from openarg_assets.harvest.options import MB


@dataclass(frozen=True)
class Lane:
    name: str
    workers: int
    memory_bytes: int
    """The cap on each child process that reads a spreadsheet or a shapefile."""


LIGHT = Lane("light", workers=4, memory_bytes=400 * MB)
HEAVY = Lane("heavy", workers=1, memory_bytes=1536 * MB)


@dataclass(frozen=True)
class Backlog:
    portal_id: str
    lane: Lane
    state: str
    """Changes whenever a harvest has got any further, or has been asked for again."""


def occupy(db: Database, portal_id: str, lane: Lane) -> None:
    """Wait for any other harvest of this portal in this lane, and bar them until `db` closes."""
    db.execute(
        "SELECT pg_advisory_lock(hashtext('harvest:' || %s), hashtext(%s))", [lane.name, portal_id]
    )


def backlogs(db: Database) -> list[Backlog]:
    """The lanes in which resources are due and no harvest is at work."""
    with explained("cannot look for due resources"):
        rows = db.execute(statement("harvest/backlogs")).fetchall()
    return [Backlog(row.portal, HEAVY if row.heavy else LIGHT, row.state) for row in rows]
