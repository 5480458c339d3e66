"""The status of publishers: a row for each of them, or the full state of one."""

from collections.abc import Mapping
from datetime import date

import msgspec

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import DamagedRunError, HospitalError
from hospital_lakehouse.intake.publishers import Publisher, checked_publisher
from hospital_lakehouse.intake.record import (
    ArchivedFile,
    Refusal,
    UrlState,
    read_record,
    record_stamps,
)
from hospital_lakehouse.runs.catalog import Run, current, history, registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest


class PublisherRow(msgspec.Struct):
    """A publisher's current file and URL, where it has them, and all its problems in one text."""

    publisher_id: str
    hospital_name: str | None = None
    period: str | None = None
    effective_date: date | None = None
    rates: int | None = None
    problem: str | None = None
    url: str | None = None


def publishers(lake: Lake) -> set[str]:
    """Those that have a run, or were offered a file."""
    loaded = {run.publisher_id for run in registered_runs(lake.catalog)}
    return loaded | {name for name in record_stamps(lake) if read_record(lake, name).offer}


def overview(lake: Lake, recorded: Mapping[str, Publisher]) -> list[PublisherRow]:
    """Each publisher in the lake or the settings. It reads no manifest, since there may be many."""
    runs, rows = current(registered_runs(lake.catalog)), []
    for name in sorted({*runs, *record_stamps(lake), *recorded}):
        record, url = read_record(lake, name), recorded.get(name, Publisher()).url
        if record.offer or name in runs or name in recorded:
            state = record.url_state(url) if url else None
            rows.append(_row(name, runs.get(name), record.refusal, state))
    return rows


def _row(
    publisher_id: str, run: Run | None, refusal: Refusal | None, url: UrlState | None
) -> PublisherRow:
    row = PublisherRow(publisher_id)
    problems = [refusal.message if refusal else None]
    if run:
        row.hospital_name = run.hospital_name or next(iter(run.locations), None)
        row.period, row.effective_date, row.rates = run.period, run.effective_date, run.rates
        if run.rates == 0:
            problems.append("No payer-specific rate was read from the current file.")
    if url:
        row.url, problems = url.url, [url.failure, *problems, url.index_failure]
    row.problem = "\n".join(filter(None, problems)) or None
    return row


class PublisherState(msgspec.Struct):
    publisher_id: str
    files: list[Run] = []
    """The run of each loaded file. The last is the current one."""
    offered: ArchivedFile | None = None
    refusal: Refusal | None = None
    manifest: Manifest | None = None
    """The current run's, unless there is none or it is damaged."""
    damage: str | None = None


def publisher_state(lake: Lake, publisher_id: str) -> PublisherState:
    state = PublisherState(publisher_id)
    try:
        state.files = history(registered_runs(lake.catalog, [checked_publisher(publisher_id)]))
        record = read_record(lake, publisher_id)
        state.refusal, state.offered = record.refusal, record.offered
        if state.files:
            state.manifest = read_manifest(lake, state.files[-1]).manifest
    except DamagedRunError as error:
        state.damage = str(error)
    except HospitalError as error:
        state.refusal = Refusal.of(error)
    return state
