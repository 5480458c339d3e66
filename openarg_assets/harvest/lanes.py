"""Small files land side by side in the light lane, and large ones singly in the heavy lane."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from catalog_layout.storage.locks import scratch_folder
from openarg_assets.database import Database, connect, explained, statement
from openarg_assets.harvest.options import MB
from openarg_assets.harvest.outcomes import Harvest

if TYPE_CHECKING:
    from source_files.download.downloader import Downloader


class Lane(msgspec.Struct, frozen=True):
    name: str
    workers: int
    memory_bytes: int
    """The cap on each child process that reads a spreadsheet or a shapefile."""


LIGHT = Lane("light", workers=4, memory_bytes=400 * MB)
HEAVY = Lane("heavy", workers=1, memory_bytes=1536 * MB)


class Session(msgspec.Struct, frozen=True):
    """What a crawl or a batch works with, while it has a lane of its portal to itself."""

    harvest: Harvest
    lane: Lane
    db: Database
    downloader: "Downloader"
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, harvest: Harvest, lane: Lane, doing: str) -> Iterator[Self]:
        from source_files.download.downloader import Downloader  # This loads httpx.

        with (
            connect(harvest.postgres_url) as db,
            explained(doing),
            Downloader(harvest.policy) as downloader,
            scratch_folder(harvest.scratch) as folder,
        ):
            occupy(db, harvest.portal_id, lane)
            yield cls(harvest, lane, db, downloader, folder)


class Backlog(msgspec.Struct, frozen=True):
    portal_id: str
    lane: Lane
    requested_at: datetime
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
    return [
        Backlog(row.portal, HEAVY if row.heavy else LIGHT, row.requested_at, row.state)
        for row in rows
    ]
