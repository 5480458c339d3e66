"""A load's materializations and check results, the same for Dagster's runs and for others.

The source asset tells of the file that was offered. The models always tell of the publisher's
current run, which is what `hospital.*` shows.
"""

from collections.abc import Iterator
from dataclasses import replace

import dagster as dg

from catalog_layout.defs.metadata import records_table
from catalog_layout.lake import Lake
from hospital_lakehouse.defs.answers import PROFILE, profile_chart
from hospital_lakehouse.defs.checks import CONTRACTS, FILE_ACCEPTED, FILE_IS_CURRENT, run_checks
from hospital_lakehouse.defs.keys import REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.run_details import Metadata, Verdict
from hospital_lakehouse.errors import DamagedRunError
from hospital_lakehouse.intake.archive import Admission
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import current, registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.notices import Refusal
from hospital_lakehouse.runs.verification import read_manifest

Result = dg.MaterializeResult | dg.AssetCheckResult
_NO_RUN = Verdict(True, "Nothing to check: this publisher has no run that can be shown.")


def report(
    lake: Lake, publisher_id: str, admission: Admission | None, refusal: Refusal | None
) -> Iterator[Result]:
    """Every check gets a result, as Dagster shows one that a failed run left out as failed."""
    try:
        manifest = _current_manifest(lake, publisher_id)
    except DamagedRunError as error:
        manifest, refusal = None, refusal or Refusal.of(error)
    if admission:
        yield _source(lake, admission)
    yield FILE_ACCEPTED.result(_acceptance(admission, refusal))
    yield FILE_IS_CURRENT.result(_currency(admission, manifest))
    if manifest and not refusal:
        yield from _materializations(lake, manifest)
    offending = refusal.rows if refusal else []
    for check in run_checks():
        rows = [row for row in offending if model_key(row["model"]) == check.asset]
        if rows and check.name == CONTRACTS:
            broken = ", ".join(dict.fromkeys(row["contract"] for row in rows))
            verdict = _refused(Refusal(f"A file was refused for rows that break {broken}.", rows))
        else:
            verdict = check.judge(lake, manifest) if manifest else _NO_RUN
        yield check.result(verdict)


def _refused(refusal: Refusal) -> Verdict:
    rows = {"offending_rows": records_table(refusal.rows)} if refusal.rows else {}
    return Verdict(False, refusal.message, rows, dg.AssetCheckSeverity.ERROR)


def _current_manifest(lake: Lake, publisher_id: str) -> Manifest | None:
    run = current(registered_runs(lake.catalog, [publisher_id])).get(publisher_id)
    return read_manifest(lake, run).manifest if run else None


def _source(lake: Lake, admission: Admission) -> dg.MaterializeResult:
    return dg.MaterializeResult(
        asset_key=SOURCE_FILE,
        data_version=dg.DataVersion(admission.source_file_id),
        metadata={
            "file": admission.name,
            "size_bytes": admission.size_bytes,
            "source_file_id": admission.source_file_id,
            "admitted_at": dg.MetadataValue.timestamp(admission.admitted_at),
            "archive": dg.MetadataValue.path(lake.storage.uri(admission.archive_key)),
        },
    )


def _acceptance(admission: Admission | None, refusal: Refusal | None) -> Verdict:
    verdict = _refused(refusal) if refusal else Verdict(True, "The file was loaded.")
    file = {"file": admission.name, "source_file_id": admission.source_file_id} if admission else {}
    return replace(verdict, metadata={**verdict.metadata, **file})


def _currency(admission: Admission | None, manifest: Manifest | None) -> Verdict:
    if manifest is None:
        return _NO_RUN
    shown = f"{manifest.admission.name} of {manifest.run.effective_date}"
    if admission is None or admission == manifest.admission:
        return Verdict(True, f"The models show {shown}.")
    return Verdict(False, f"The models still show {shown}, and not {admission.name}.")


def _materializations(lake: Lake, manifest: Manifest) -> Iterator[dg.MaterializeResult]:
    described = {model_key(name): _describe_model(lake, manifest, name) for name in models()}
    described[REGISTRATION] = _describe_run(lake, manifest)
    described[model_key(PROFILE)] = {
        **described[model_key(PROFILE)],
        **profile_chart(lake, manifest),
    }
    version = dg.DataVersion(manifest.run.run_id)
    for key, metadata in described.items():
        yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)


def _describe_model(lake: Lake, manifest: Manifest, name: str) -> Metadata:
    metrics = manifest.models[name]
    return {
        "dagster/partition_row_count": metrics.rows,
        "rows_set_aside": metrics.rejected_rows,
        "size_bytes": metrics.size_bytes,
        "build_seconds": metrics.seconds,
        "file": manifest.admission.name,
        "period": manifest.run.period,
        "path": dg.MetadataValue.path(lake.storage.uri(manifest.artifacts[name].path)),
    }


def _describe_run(lake: Lake, manifest: Manifest) -> Metadata:
    run = manifest.run
    tables = [
        {"table": str(model.table), "rows": manifest.models[name].rows}
        for name, model in models().items()
    ]
    return {
        "hospital": manifest.envelope.hospital_name,
        "file": manifest.admission.name,
        "layout": manifest.envelope.layout,
        "file_version": run.file_version,
        "period": run.period,
        "run_id": run.run_id,
        "built_at": dg.MetadataValue.timestamp(run.built_at),
        "manifest": dg.MetadataValue.path(lake.storage.uri(run.manifest_key)),
        "partitions": records_table(tables),
    }
