"""The status of all publishers: which there are, whether they have changed, and a row for each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import msgspec

from catalog_layout.lake import Lake
from catalog_layout.storage.local import LocalStorage
from hospital_lakehouse.checks import Check, PublisherState, checks, read_state
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.intake.record import read_record, record_stamps
from hospital_lakehouse.market.directory.identity import unconfirmed
from hospital_lakehouse.runs.catalog import Run, registered_runs
from hospital_lakehouse.runs.identity import transformation_fingerprint

# On S3, most of the time goes to waiting for the sizes of files. On a disk, threads only slow it.
S3_THREADS = 16


class PublisherRow(msgspec.Struct):
    """A publisher's current file and URL, where it has them, and the checks that it fails."""

    publisher_id: str
    hospital_name: str | None = None
    period: str | None = None
    effective_date: date | None = None
    rates: int | None = None
    problem: str | None = None
    """What the failing checks say, one to a line, errors first."""
    url: str | None = None
    failing_checks: list[str] = []
    severity: str | None = None
    """`error` or `warning`, if any check fails."""


def revisions(lake: Lake, recorded: Mapping[str, Publisher]) -> dict[str, str]:
    """For each publisher in the lake or the settings, a text that changes with its checks' inputs.

    It takes one listing and one query, and reads nothing of a publisher that has a run.
    """
    stamps, runs, code = record_stamps(lake), _runs_by_publisher(lake), transformation_fingerprint()
    return {
        name: (
            f"{code} {stamps.get(name)} {recorded.get(name)} "
            f"{sorted(run.built_at.timestamp() for run in runs.get(name, []))}"
        )
        for name in _publishers(lake, {*runs, *recorded}, stamps)
    }


def overview(lake: Lake, recorded: Mapping[str, Publisher]) -> list[PublisherRow]:
    """Each publisher in the lake or the settings, with every check evaluated now."""
    stamps, runs, every_check = record_stamps(lake), _runs_by_publisher(lake), checks()
    doubts = unconfirmed(lake, recorded)

    def row(name: str) -> PublisherRow:
        url = recorded[name].url if name in recorded else None
        return _row(read_state(lake, name, runs.get(name, []), url, doubts.get(name)), every_check)

    with ThreadPoolExecutor(1 if isinstance(lake.storage, LocalStorage) else S3_THREADS) as pool:
        return list(pool.map(row, _publishers(lake, {*runs, *recorded}, stamps)))


def _publishers(lake: Lake, certain: set[str], with_record: Iterable[str]) -> list[str]:
    """A record alone is not enough: it may hold only a mistyped URL, or removed files."""

    def has_file(name: str) -> bool:
        try:
            return any(not file.removed for file in read_record(lake, name).files.values())
        except HospitalError:
            return True  # Its checks report the damage.

    return sorted(certain.union(filter(has_file, set(with_record) - certain)))


def _runs_by_publisher(lake: Lake) -> dict[str, list[Run]]:
    runs = defaultdict(list)
    for run in registered_runs(lake.catalog):
        runs[run.publisher_id].append(run)
    return runs


def _row(state: PublisherState, every_check: Sequence[Check]) -> PublisherRow:
    row = PublisherRow(state.publisher_id, url=state.url.url if state.url else None)
    if state.files:
        run = state.files[-1]
        row.hospital_name = run.hospital_name or next(iter(run.locations), None)
        row.period, row.effective_date, row.rates = run.period, run.effective_date, run.rates
    outcomes = ((check.name, check.judge(state)) for check in every_check)
    failing = [(name, outcome) for name, outcome in outcomes if not outcome.passed]
    failing.sort(key=lambda each: not each[1].is_error)
    if failing:
        row.failing_checks = list(dict.fromkeys(name for name, _ in failing))
        row.severity = "error" if failing[0][1].is_error else "warning"
        causes: list[str] = []
        for _, outcome in failing:
            # The URL's check repeats the refusal of its file.
            if not outcome.is_consequence and not any(outcome.says in cause for cause in causes):
                causes.append(outcome.says)
        row.problem = "\n".join(causes or [failing[0][1].says])
    return row
