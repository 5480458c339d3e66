"""How loads ended, left in the lake for Dagster to show. It then need not scan the runs."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import msgspec

from catalog_layout.errors import CatalogError, MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.runs.offers import Refusal

FOLDER = "hospital/notices"
NOTICES_LISTED = 200


class Notice(msgspec.Struct, frozen=True):
    admission: Admission
    refusal: Refusal | None = None


@contextmanager
def announcing(lake: Lake, admission: Admission, wanted: bool) -> Iterator[None]:
    """Leave a notice of how the block's load ends."""
    try:
        yield
    except REFUSALS as error:
        if wanted:
            leave_notice(lake, Notice(admission, Refusal.of(error)))
        raise
    if wanted:
        leave_notice(lake, Notice(admission))


def leave_notice(lake: Lake, notice: Notice) -> None:
    name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
    key = f"{FOLDER}/{notice.admission.publisher_id}/{name}"
    # A full disk must not make a committed load look failed, nor hide why a file was refused.
    with suppress(CatalogError):
        lake.storage.write(key, msgspec.json.encode(notice))


def waiting_notices(lake: Lake) -> dict[str, list[str]]:
    """The keys of some publishers' notices, oldest first. The reader deletes those it has shown."""
    waiting = defaultdict(list)
    for key in sorted(file.key for file in islice(lake.storage.list(FOLDER), NOTICES_LISTED)):
        waiting[key.split("/")[-2]].append(key)
    return waiting


def read_notice(lake: Lake, key: str) -> Notice | None:
    """None if it is gone or damaged, which loses no data."""
    with suppress(MissingFileError, ValueError):
        return msgspec.json.decode(lake.storage.read(key), type=Notice)
    return None
