"""Remove the runs that a later build of the same file has replaced. Archives always stay."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from catalog_layout.commits.journal import finish_all
from catalog_layout.commits.keeping import KEEP, kept_until
from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.storage.versioned import read_record
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.record import publisher_lock
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import Run, history, registered_runs
from hospital_lakehouse.runs.publication import remove_run, settled_runs
from hospital_lakehouse.runs.verification import verify

# No new query reads a replaced run, and one that began earlier has this long to finish.
SOAK = KEEP
MAX_SOAK_DAYS = 36_500
AUDIT_FOLDER = "hospital/audit"
AUDIT_FORMAT = 1


class Removal(msgspec.Struct, frozen=True, kw_only=True):
    """What was decided about one run, or about a file without one. It is also the audit record."""

    publisher_id: str
    run_id: str | None
    source_file_id: str
    # Only where the user removes it:
    file: str | None = None
    archive_key: str | None = None
    # Only where a later build has replaced it:
    transformation_fingerprint: str | None = None
    replaced_by: str | None = None
    replaced_at: datetime | None = None
    kept_until: datetime | None = None
    decided_at: datetime
    status: Literal["soaking", "due", "removed", "kept"]
    problem: str = ""
    """Why a run that was due was kept."""
    format: int = AUDIT_FORMAT


def clean_up(lake: Lake, soak: timedelta = SOAK, *, apply: bool) -> list[Removal]:
    """Report every replaced run. With `apply`, remove those that are due, and crash leftovers."""
    runs = registered_runs(lake.catalog)
    by_publisher: dict[str, list[Removal]] = defaultdict(list)
    with_due_runs = set()
    for _, _, removal in _replaced(lake, runs, soak):
        by_publisher[removal.publisher_id].append(removal)
        if removal.status == "due":
            with_due_runs.add(removal.publisher_id)
    if apply:
        finish_all(lake)
        for publisher_id in sorted(with_due_runs):
            by_publisher[publisher_id] = _clean_publisher(lake, publisher_id, soak)
    return [removal for found in by_publisher.values() for removal in found]


def record_removal(lake: Lake, removal: Removal, made_at: datetime) -> None:
    """Call it first, so that nothing goes unrecorded. A second try writes the same key."""
    name = f"{removal.run_id or removal.source_file_id}-{made_at:%Y%m%dT%H%M%S%f}.json"
    key = f"{AUDIT_FOLDER}/{removal.publisher_id}/{name}"
    lake.storage.write(key, msgspec.json.encode(removal))


def audit_records(lake: Lake, publisher_id: str | None = None) -> list[Removal]:
    """Every removal so far, oldest first."""
    records = []
    folder = f"{AUDIT_FOLDER}/{publisher_id}" if publisher_id else AUDIT_FOLDER
    for file in lake.storage.list(folder):
        try:
            records.append(read_record(lake.storage, file.key, Removal, AUDIT_FORMAT))
        except ValueError as error:
            name = lake.storage.uri(file.key)
            raise HospitalError(f"The audit record {name} is damaged: {error}") from error
    return sorted(records, key=lambda record: record.decided_at)


def _replaced(lake: Lake, runs: list[Run], soak: timedelta) -> Iterator[tuple[Run, Run, Removal]]:
    """Each replaced run, the build that replaced it, and whether it is due."""
    now = datetime.now(UTC)
    hospital_file = models()["hospital_file"]
    shown = {(run.publisher_id, run.source_file_id): run for run in history(runs)}
    for run in runs:
        successor = shown[run.publisher_id, run.source_file_id]
        if successor is not run:
            until = kept_until(lake, hospital_file.table, successor.built_at, soak)
            removal = Removal(
                publisher_id=run.publisher_id,
                run_id=run.run_id,
                source_file_id=run.source_file_id,
                transformation_fingerprint=run.transformation_fingerprint,
                replaced_by=successor.run_id,
                replaced_at=successor.built_at,
                kept_until=until,
                decided_at=now,
                status="due" if until <= now else "soaking",
            )
            yield run, successor, removal


def _clean_publisher(lake: Lake, publisher_id: str, soak: timedelta) -> list[Removal]:
    """Look again under the lock: a load may have brought a replaced run back since."""
    with publisher_lock(lake, publisher_id):
        runs = settled_runs(lake, publisher_id)
        return [
            _remove(lake, run, successor, removal) if removal.status == "due" else removal
            for run, successor, removal in _replaced(lake, runs, soak)
        ]


def _remove(lake: Lake, run: Run, successor: Run, due: Removal) -> Removal:
    try:
        verify(lake, successor)
    except (HospitalError, CatalogError) as error:
        return msgspec.structs.replace(due, status="kept", problem=str(error))
    removed = msgspec.structs.replace(due, status="removed")
    record_removal(lake, removed, run.built_at)
    remove_run(lake, run)
    return removed
