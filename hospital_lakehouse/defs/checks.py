"""Each publisher's checks. They read its stored state, so any run gives the same answers.

Contracts and findings are grouped, since each check adds to the time of a run.
"""

import json
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import partial

import dagster as dg
import msgspec

from catalog_layout.defs.checks import ERROR, Verdict
from catalog_layout.defs.metadata import MAX_ROWS_SHOWN, Metadata, listing
from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.reader import Reader
from hospital_lakehouse.defs.keys import PUBLISHERS, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.models.findings import Finding, finding_kinds
from hospital_lakehouse.runs.identity import is_outdated
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.verification import read_manifest
from hospital_lakehouse.status import PublisherState

LARGE_LOSS = 0.25
_POSITIONS = ("_ordinal", "_position")
_OFFENDING_ROWS = """
SELECT place, reason, contract, stated_json, count(*) OVER () AS total FROM hospital.rejected_row
WHERE publisher_id = ? AND model = ? AND row_id = caused_by
ORDER BY source_position, row_id LIMIT ?
"""


class _NoCurrentRunError(Exception):
    """No file has loaded, or the current run's manifest is damaged."""


class Evidence(msgspec.Struct, frozen=True):
    """What a check may read."""

    state: PublisherState
    lake: Lake
    open_reader: Callable[[], AbstractContextManager[Reader]]

    @property
    def manifest(self) -> Manifest:
        if not self.state.manifest:
            raise _NoCurrentRunError
        return self.state.manifest


Judge = Callable[[Evidence], Verdict]


def check_specs() -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            key.name, asset=key.asset_key, description=description, partitions_def=PUBLISHERS
        )
        for key, (description, _) in _checks().items()
    ]


def verdicts(
    evidence: Evidence, checks: Collection[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, Verdict]:
    return {key: _judged(judge, evidence) for key, (_, judge) in _checks().items() if key in checks}


def _checks() -> dict[dg.AssetCheckKey, tuple[str, Judge]]:
    """The description and the judge of each check."""
    checks: dict[dg.AssetCheckKey, tuple[str, Judge]] = {
        dg.AssetCheckKey(SOURCE_FILE, "file_accepted"): (
            "Fails from when a file is refused until a later one loads, or it is removed.",
            _file_accepted,
        ),
        dg.AssetCheckKey(SOURCE_FILE, "file_is_current"): (
            "Warns if the models do not show the file that was last offered.",
            _file_is_current,
        ),
        dg.AssetCheckKey(model_key("stg_payer_rate"), "rates_kept"): (
            f"Warns if the file has lost {LARGE_LOSS:.0%} of the rates of the file before it.",
            _rates_kept,
        ),
        dg.AssetCheckKey(REGISTRATION, "run_is_intact"): (
            "Fails if a file of the current run is missing or has another size than its manifest "
            "says. Warns if other models or readers than today's built the run.",
            _run_is_intact,
        ),
    }
    for model in models().values():
        promises = "\n".join(f"- `{name}`: {says}" for name, says in model.contracts.items())
        checks[dg.AssetCheckKey(model_key(model.name), "contracts")] = (
            f"Warns if rows were set aside to keep these contracts.\n\n{promises}",
            partial(_contracts, model),
        )
    for dimension in sorted({kind.dimension for kind in finding_kinds().values()}):
        checks[dg.AssetCheckKey(model_key("file_finding"), dimension)] = (
            f"Warns of findings about the file's {dimension}, unless they only inform.",
            partial(_findings, dimension),
        )
    return checks


def _judged(judge: Judge, evidence: Evidence) -> Verdict:
    try:
        return judge(evidence)
    except _NoCurrentRunError:  # Without a run to read, a check must not pass.
        if damage := evidence.state.damage:
            return Verdict(False, damage, severity=ERROR)
        return Verdict(False, f"No file of {evidence.state.publisher_id} has loaded.")


def _file_accepted(evidence: Evidence) -> Verdict:
    state, offered = evidence.state, evidence.state.offered
    file: Metadata = {}
    if offered:
        file = {"file": offered.name, "source_file_id": offered.source_file_id}
    if refusal := state.refusal:
        return Verdict(False, refusal.message, file | _refused_rows(state, refusal.rows), ERROR)
    if not state.files:
        return Verdict(False, no_file_yet(state.publisher_id), file, ERROR)
    return Verdict(True, "No file is currently refused.", file, ERROR)


def no_file_yet(publisher_id: str) -> str:
    return (
        f"{publisher_id} has no file yet. Put one in inbox/hospital/{publisher_id}/, or set `url` "
        f"under [hospitals.{publisher_id}] and materialize hospital/download."
    )


def _refused_rows(state: PublisherState, rows: list[dict[str, str]]) -> Metadata:
    if not rows:
        return {}
    see = f"load the file with a higher max_rejected, then: {_rejected_rows_command(state)}"
    note = f"Only the first few of each contract are kept. To list them all, {see}"
    return {"offending_rows_left_out": note, **listing("offending_rows", rows, see)}


def _rejected_rows_command(state: PublisherState) -> str:
    query = f"SELECT * FROM hospital.rejected_row WHERE publisher_id = '{state.publisher_id}'"
    return f'civiclake sql "{query}"'


def _file_is_current(evidence: Evidence) -> Verdict:
    offered, shown = evidence.state.offered, evidence.manifest.archived
    says = f"{shown.name} of {evidence.manifest.run.effective_date}"
    if offered is None or offered.source_file_id == shown.source_file_id:
        return Verdict(True, f"The models show {says}.")
    return Verdict(False, f"The models still show {says}, and not {offered.name}, offered last.")


def _run_is_intact(evidence: Evidence) -> Verdict:
    storage, manifest = evidence.lake.storage, evidence.manifest
    remedy = f"Materialize {manifest.run.publisher_id} to build it again."
    for file in (manifest.source, *manifest.artifacts.values()):
        if (size := storage.size(file.path)) != file.size_bytes:
            problem = "is missing" if size is None else "has changed"
            return Verdict(False, f"{storage.uri(file.path)} {problem}. {remedy}", severity=ERROR)
    if is_outdated(manifest.run):
        return Verdict(False, f"Other models or readers than today's built this run. {remedy}")
    return Verdict(True, "Today's models built this run, and its files are in place.")


def _rates_kept(evidence: Evidence) -> Verdict:
    has = evidence.manifest.rows["stg_payer_rate"]
    if len(evidence.state.files) < 2:
        return Verdict(True, "This is the publisher's first file.")
    before = evidence.state.files[-2]
    try:
        had = read_manifest(evidence.lake, before).manifest.rows["stg_payer_rate"]
    except DamagedRunError as error:
        return Verdict(False, f"The file before cannot be counted. {error}")
    lost = max(had - has, 0) / max(had, 1)
    says = f"The file has {has:,} rates, and the one of {before.effective_date} had {had:,}."
    if lost >= LARGE_LOSS:
        says += f" {lost:.0%} are lost. See `civiclake hospital changes {before.publisher_id}`."
    return Verdict(lost < LARGE_LOSS, says, {"rates": has, "before": had, "share lost": lost})


def _contracts(model: Model, evidence: Evidence) -> Verdict:
    refusal = evidence.state.refusal
    if rows := [row for row in (refusal.rows if refusal else []) if row["model"] == model.name]:
        names = ", ".join(dict.fromkeys(row["contract"] for row in rows))
        says = f"A file was refused for rows of {model.name} that break {names}."
        return Verdict(False, says, _refused_rows(evidence.state, rows), ERROR)
    if not (metrics := evidence.manifest.models.get(model.name)):
        return Verdict(False, f"The run is older than {model.name}. Materialize it to build that.")
    counts: Metadata = {"rows_published": metrics.rows, "rows_set_aside": metrics.rejected_rows}
    broken = [f"{contract} ({count:,})" for contract, count in metrics.breaches.items() if count]
    if not broken:
        return Verdict(True, f"All {len(model.contracts)} contracts hold.", counts)
    says = f"Rows that break {', '.join(broken)} were set aside in hospital.rejected_row."
    return Verdict(False, says, counts | _offending_rows(evidence, model))


def _offending_rows(evidence: Evidence, model: Model) -> Metadata:
    state = evidence.state
    parameters = [state.publisher_id, model.name, MAX_ROWS_SHOWN]
    try:
        with evidence.open_reader() as reader:
            rows = reader.query(_OFFENDING_ROWS, parameters).fetchall()
    except CatalogError as error:
        return {"offending_rows": f"They cannot be read: {error}"}
    records = [
        {"place": place, "reason": reason, "contract": contract, "stated": _fields(stated)}
        for place, reason, contract, stated, _ in rows
    ]
    total = rows[0][-1] if rows else 0
    return listing("offending_rows", records, _rejected_rows_command(state), total)


def _fields(stated_json: str) -> list[str]:
    stated = json.loads(stated_json).items()
    return [f"{name}: {cell}" for name, cell in stated if not name.endswith(_POSITIONS)]


def _findings(dimension: str, evidence: Evidence) -> Verdict:
    manifest = evidence.manifest
    found = [finding for finding in manifest.inspection if finding.dimension == dimension]
    serious = [f"{f.code} ({f.occurrences:,})" for f in found if f.severity != "info"]
    see = f"civiclake hospital findings {manifest.run.publisher_id}"
    return Verdict(
        not serious,
        f"Found {', '.join(serious)}." if serious else "No error or warning.",
        listing("findings", list(map(_finding_record, found)), see),
    )


def _finding_record(finding: Finding) -> dict[str, object]:
    shown = ("code", "severity", "occurrences", "message", "locations", "citations")
    record = {name: getattr(finding, name) for name in shown}
    if finding.locations and (others := finding.occurrences - len(finding.locations)) > 0:
        record["locations"] = [*finding.locations, f"and {others:,} more"]
    return record
