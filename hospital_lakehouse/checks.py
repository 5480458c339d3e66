"""Each publisher's checks, on its stored state. Dagster and `hospital list` both show these.

Contracts and findings are grouped, since each check adds to the time of a Dagster run.
"""

from collections.abc import Callable, Iterable
from functools import partial

import msgspec

from catalog_layout.lake import Lake
from hospital_lakehouse.errors import DamagedRunError, HospitalError
from hospital_lakehouse.intake.record import PublisherRecord, Refusal, UrlState, read_record
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.models.findings import finding_kinds
from hospital_lakehouse.runs.catalog import Run, history
from hospital_lakehouse.runs.identity import is_outdated
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest

LARGE_LOSS = 0.25


class PublisherState(msgspec.Struct):
    """All that the checks read, but for the sizes of files."""

    lake: Lake
    publisher_id: str
    record: PublisherRecord
    files: list[Run]
    """The run of each loaded file. The last is the current one."""
    url: UrlState | None = None
    refusal: Refusal | None = None
    manifest: Manifest | None = None
    """The current run's, unless there is none or it is damaged."""
    damage: str | None = None
    other_hospital: str | None = None
    """Why the file seems not to be that of the hospital that `hospital find --add` recorded."""


def read_state(
    lake: Lake, publisher_id: str, runs: Iterable[Run], url: str | None, other_hospital: str | None
) -> PublisherState:
    """`runs` are the publisher's registered runs. What is damaged is noted, and not raised."""
    state = PublisherState(lake, publisher_id, PublisherRecord(publisher_id), history(runs))
    try:
        state.record = read_record(lake, publisher_id)
        state.refusal = state.record.refusal
    except HospitalError as error:
        state.refusal = Refusal.of(error)
    state.other_hospital = other_hospital
    state.url = state.record.url_state(url) if url else None
    try:
        state.manifest = read_manifest(lake, state.files[-1]).manifest if state.files else None
    except DamagedRunError as error:
        state.damage = str(error)
    return state


class Outcome(msgspec.Struct, frozen=True):
    passed: bool
    says: str
    is_error: bool = False
    """Otherwise a failure is a warning."""
    is_consequence: bool = False
    """It fails for a cause that another check states, such as a refusal."""


class Check(msgspec.Struct, frozen=True):
    asset: str
    name: str
    description: str
    judge: Callable[[PublisherState], Outcome]


def checks() -> list[Check]:
    dimensions = sorted({kind.dimension for kind in finding_kinds().values()})
    return [
        Check(
            "publisher_url",
            "download_succeeded",
            "When it was last asked, the URL gave a price file that was not refused. While this "
            "fails, the publisher's last good file stays current.",
            download_succeeded,
        ),
        Check(
            "source_file",
            "file_accepted",
            "Fails from when a file is refused or held until a later one loads, or it is removed.",
            _file_accepted,
        ),
        Check(
            "source_file",
            "file_is_current",
            "Warns if the models do not show the file that was last offered.",
            _of_current_run(_file_is_current),
        ),
        Check(
            "source_file",
            "is_the_listed_hospital",
            "Warns if the file is not that of the hospital that `hospital find --add` recorded.",
            _of_current_run(_is_the_listed_hospital),
        ),
        Check(
            "catalog_registration",
            "run_is_intact",
            "Fails if a file of the current run is missing or has another size than its manifest "
            "says. Warns if an older release built the run.",
            _of_current_run(_run_is_intact),
        ),
        Check(
            "stg_payer_rate",
            "rates_kept",
            f"Warns if the file has no rates, or has lost {LARGE_LOSS:.0%} of the previous file's.",
            _of_current_run(_rates_kept),
        ),
        *map(_contracts_check, models().values()),
        *(
            Check(
                "file_finding",
                dimension,
                f"Warns of findings about the file's {dimension}, unless they only inform.",
                _of_current_run(partial(_findings, dimension)),
            )
            for dimension in dimensions
        ),
    ]


def _of_current_run(
    judge: Callable[[PublisherState, Manifest], Outcome],
) -> Callable[[PublisherState], Outcome]:
    """Without a run to read, a check must not pass."""

    def judged(state: PublisherState) -> Outcome:
        if state.manifest:
            return judge(state, state.manifest)
        if state.damage:
            return Outcome(False, state.damage, is_error=True)
        return Outcome(False, f"No file of {state.publisher_id} has loaded.", is_consequence=True)

    return judged


def download_succeeded(state: PublisherState) -> Outcome:
    url, subject = state.url, f"The URL of {state.publisher_id}"
    if url is None:
        return Outcome(True, "No URL is recorded: files come by the inbox or the command line.")
    if url.failure:
        return Outcome(False, f"{subject} gave no price file. {url.failure}", is_error=True)
    if not url.copy:
        remedy = "Materialize hospital/download, or run `civiclake hospital fetch`."
        return Outcome(False, f"{subject} has not been asked yet. {remedy}")
    if refusal := state.record.refusal_of(url.copy.source_file_id):
        says = f"{subject} gave a file that was refused. {refusal.message}"
        return Outcome(False, says, is_error=True)
    return Outcome(not url.index_failure, url.index_failure or "The URL gave its file.")


def _file_accepted(state: PublisherState) -> Outcome:
    if state.refusal:
        return Outcome(False, state.refusal.message, is_error=True)
    if not state.files:
        says = no_file_yet(state.publisher_id)
        return Outcome(False, says, is_error=True, is_consequence=bool(state.url))
    return Outcome(True, "No file is currently refused.", is_error=True)


def no_file_yet(publisher_id: str) -> str:
    return (
        f"{publisher_id} has no file yet. Put one in inbox/hospital/{publisher_id}/, or set `url` "
        f"under [hospitals.{publisher_id}] and materialize hospital/download."
    )


def _file_is_current(state: PublisherState, manifest: Manifest) -> Outcome:
    offered, shown = state.record.offered, manifest.archived
    says = f"{shown.name} of {manifest.run.effective_date}"
    if offered is None or offered.source_file_id == shown.source_file_id:
        return Outcome(True, f"The models show {says}.")
    says = f"The models still show {says}, and not {offered.name}, offered last."
    return Outcome(False, says, is_consequence=bool(state.refusal))


def _is_the_listed_hospital(state: PublisherState, _: Manifest) -> Outcome:
    says = state.other_hospital or "The file contradicts no hospital that was recorded for it."
    return Outcome(not state.other_hospital, says)


def _run_is_intact(state: PublisherState, manifest: Manifest) -> Outcome:
    storage, name = state.lake.storage, state.publisher_id
    remedy = f"Materialize {name}, or run `civiclake hospital rebuild {name}`."
    for file in (manifest.source, *manifest.artifacts.values()):
        if (size := storage.size(file.path)) != file.size_bytes:
            problem = "is missing" if size is None else "has changed"
            says = f"A file of {name} {problem}: {storage.uri(file.path)}. {remedy}"
            return Outcome(False, says, is_error=True)
    if is_outdated(manifest.run):
        return Outcome(False, f"Other models or readers than today's built this run. {remedy}")
    return Outcome(True, "Today's models built this run, and its files are in place.")


def _rates_kept(state: PublisherState, manifest: Manifest) -> Outcome:
    if not (has := manifest.rows["stg_payer_rate"]):
        return Outcome(False, "No payer-specific rate was read from the current file.")
    if len(state.files) < 2:
        return Outcome(True, "This is the publisher's first file.")
    before = state.files[-2]
    lost = 1 - has / max(before.rates, has)
    says = (
        f"The file has {has:,} rates, and the one of {before.effective_date} had {before.rates:,}."
    )
    if lost >= LARGE_LOSS:
        says += f" {lost:.0%} are lost. See `civiclake hospital changes {state.publisher_id}`."
    return Outcome(lost < LARGE_LOSS, says)


def _contracts_check(model: Model) -> Check:
    def judge(state: PublisherState) -> Outcome:
        if rows := refused_rows(state, model.name):
            names = ", ".join(dict.fromkeys(row["contract"] for row in rows))
            says = f"A file was refused for rows of {model.name} that break {names}."
            return Outcome(False, says, is_error=True, is_consequence=True)
        return _of_current_run(partial(_contracts_hold, model))(state)

    promises = "\n".join(f"- `{name}`: {says}" for name, says in model.contracts.items())
    description = f"Warns if rows were set aside to keep these contracts.\n\n{promises}"
    return Check(model.name, "contracts", description, judge)


def refused_rows(state: PublisherState, model: str) -> list[dict[str, str]]:
    return [row for row in (state.refusal.rows if state.refusal else []) if row["model"] == model]


def _contracts_hold(model: Model, _: PublisherState, manifest: Manifest) -> Outcome:
    if not (metrics := manifest.models.get(model.name)):
        return Outcome(False, f"The run is older than {model.name}. Materialize it to build that.")
    broken = [f"{contract} ({count:,})" for contract, count in metrics.breaches.items() if count]
    if not broken:
        return Outcome(True, f"All {len(model.contracts)} contracts hold.")
    says = f"Rows that break {', '.join(broken)} were set aside in hospital.rejected_row."
    return Outcome(False, says)


def _findings(dimension: str, _: PublisherState, manifest: Manifest) -> Outcome:
    found = (each for each in manifest.inspection if each.dimension == dimension)
    serious = [f"{each.code} ({each.occurrences:,})" for each in found if each.severity != "info"]
    return Outcome(
        not serious, f"Found {', '.join(serious)}." if serious else "No error or warning."
    )
