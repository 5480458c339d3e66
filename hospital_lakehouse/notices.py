"""How loads ended, left in the lake for Dagster to show. It then need not scan the runs."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import msgspec

from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from hospital_lakehouse.archive import Admission
from hospital_lakehouse.errors import REFUSALS, BrokenInvariantError, ContractError

FOLDER = "hospital/notices"


class Refusal(msgspec.Struct, frozen=True):
    message: str
    rows: list[dict[str, str]] = []
    """Some offending rows. Each names its `model` and `contract`."""

    @classmethod
    def of(cls, error: Exception) -> Self:
        rows = error.rows if isinstance(error, ContractError) else ()
        if isinstance(error, BrokenInvariantError):
            broken = {"model": error.model, "contract": error.contract}
            rows = [broken | {"row": row} for row in rows or [{}]]
        return cls(str(error), [{name: str(cell) for name, cell in row.items()} for row in rows])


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
            _leave(lake, Notice(admission, Refusal.of(error)))
        raise
    if wanted:
        _leave(lake, Notice(admission))


def waiting_notices(lake: Lake) -> list[str]:
    """Their keys, oldest first. The reader deletes each one that it has shown."""
    return sorted(file.key for file in lake.storage.list(FOLDER))


def read_notice(lake: Lake, key: str) -> Notice:
    return msgspec.json.decode(lake.storage.read(key), type=Notice)


def _leave(lake: Lake, notice: Notice) -> None:
    key = f"{FOLDER}/{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
    # A full disk must not make a committed load look failed, nor hide why a file was refused.
    with suppress(CatalogError):
        lake.storage.write(key, msgspec.json.encode(notice))
