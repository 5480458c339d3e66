"""The status of publishers: a row for each of them, or the full state of one."""

from dataclasses import dataclass, field
from datetime import date

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import DamagedRunError, HospitalError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.runs import attempts
from hospital_lakehouse.runs.attempts import Refusal
from hospital_lakehouse.runs.catalog import Run, current, history, registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest

_NO_RATES = "No payer-specific rate was read from the current file."


@dataclass(frozen=True)
class PublisherRow:
    """A publisher's current file, if it has one, and any refusal or lack of rates."""

    publisher_id: str
    hospital_name: str | None = None
    period: str | None = None
    effective_date: date | None = None
    rates: int | None = None
    problem: str | None = None


def publishers(lake: Lake) -> set[str]:
    """Those that have a run, or were offered a file."""
    loaded = {run.publisher_id for run in registered_runs(lake.catalog)}
    return loaded | attempts.attempted_publishers(lake)


def overview(lake: Lake) -> list[PublisherRow]:
    """No manifest is read, so it is quick among thousands."""
    runs, refusals = current(registered_runs(lake.catalog)), attempts.standing_refusals(lake)
    names = sorted(runs.keys() | attempts.attempted_publishers(lake))
    return [_row(name, runs.get(name), refusals.get(name)) for name in names]


def _row(publisher_id: str, run: Run | None, refusal: Refusal | None) -> PublisherRow:
    problem = refusal.message if refusal else None
    if run is None:
        return PublisherRow(publisher_id, problem=problem)
    if run.rates == 0:
        problem = "\n".join(filter(None, [problem, _NO_RATES]))
    name = run.hospital_name or next(iter(run.locations), None)
    return PublisherRow(publisher_id, name, run.period, run.effective_date, run.rates, problem)


@dataclass
class PublisherState:
    publisher_id: str
    files: list[Run] = field(default_factory=list)
    """The run of each loaded file. The last is the current one."""
    offered: Admission | None = None
    refusal: Refusal | None = None
    manifest: Manifest | None = None
    """The current run's, unless there is none or it is damaged."""
    damage: str | None = None


def publisher_state(lake: Lake, publisher_id: str) -> PublisherState:
    state = PublisherState(publisher_id)
    try:
        state.files = history(registered_runs(lake.catalog, [checked_publisher(publisher_id)]))
        state.refusal = attempts.standing_refusal(lake, publisher_id)
        if attempt := attempts.last_attempt(lake, publisher_id):
            state.offered = attempt.admission
        if state.files:
            state.manifest = read_manifest(lake, state.files[-1]).manifest
    except DamagedRunError as error:
        state.damage = str(error)
    except HospitalError as error:
        state.refusal = Refusal.of(error)
    return state
