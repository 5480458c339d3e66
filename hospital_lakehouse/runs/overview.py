"""Every publisher at a glance. No manifest is read, so it is quick among thousands."""

from dataclasses import dataclass
from datetime import date

from catalog_layout.lake import Lake
from hospital_lakehouse.runs.catalog import Run, current, registered_runs
from hospital_lakehouse.runs.offers import Refusal, offering_publishers, standing_refusals


@dataclass(frozen=True)
class PublisherRow:
    """A publisher's current file, if it has one, and the refusal that stands."""

    publisher_id: str
    hospital_name: str | None = None
    period: str | None = None
    effective_date: date | None = None
    rates: int | None = None
    problem: str | None = None


def publishers(lake: Lake) -> set[str]:
    """Those that have a run, or were offered a file."""
    return {run.publisher_id for run in registered_runs(lake.catalog)} | offering_publishers(lake)


def overview(lake: Lake) -> list[PublisherRow]:
    runs, refusals = current(registered_runs(lake.catalog)), standing_refusals(lake)
    names = sorted(runs.keys() | offering_publishers(lake))
    return [_row(name, runs.get(name), refusals.get(name)) for name in names]


def _row(publisher_id: str, run: Run | None, refusal: Refusal | None) -> PublisherRow:
    problem = refusal.message if refusal else None
    if run is None:
        return PublisherRow(publisher_id, problem=problem)
    name = run.hospital_name or next(iter(run.locations), None)
    return PublisherRow(publisher_id, name, run.period, run.effective_date, run.rates, problem)
