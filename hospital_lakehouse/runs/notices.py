"""Marks that a publisher's stored state has changed, so that Dagster need not scan them all."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake

FOLDER = "hospital/notices"
NOTICES_LISTED = 200


@contextmanager
def announcing(lake: Lake, publisher_id: str, wanted: bool) -> Iterator[None]:
    """Leave a notice however the block ends."""
    try:
        yield
    finally:
        if wanted:
            leave_notice(lake, publisher_id)


def leave_notice(lake: Lake, publisher_id: str) -> None:
    # A full disk must not make a committed load look failed, nor hide why a file was refused.
    with suppress(CatalogError):
        lake.storage.write(f"{FOLDER}/{publisher_id}/{time.time_ns()}-{uuid.uuid4().hex[:8]}", b"")


def waiting_notices(lake: Lake) -> dict[str, list[str]]:
    """The keys of some publishers' notices, oldest first. The reader deletes those it has shown."""
    waiting = defaultdict(list)
    for key in sorted(file.key for file in islice(lake.storage.list(FOLDER), NOTICES_LISTED)):
        waiting[key.split("/")[-2]].append(key)
    return waiting
