"""What Dagster shows of a publisher, from stored state alone. Runs and the replay both use it.

`source_file` shows the file that was last accepted. The other assets show the publisher's current
run, as `hospital.*` does.
"""

from collections.abc import Iterator
from functools import partial

import dagster as dg

from catalog_layout.defs.metadata import Metadata, listing, picture
from catalog_layout.defs.replay import Resources, StoredState
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.checks import PublisherState, read_state
from hospital_lakehouse.defs.checks import verdicts
from hospital_lakehouse.defs.keys import DOWNLOAD, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.intake.publishers import Publisher
from hospital_lakehouse.intake.record import ArchivedFile
from hospital_lakehouse.market.directory.identity import unconfirmed
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.status import revisions

PROFILE = "mart_file_rate_profile"
VERSION_LENGTH = 12


def publisher_revisions(resources: Resources) -> dict[str, str]:
    with resources.lake.open() as lake:
        return revisions(lake, resources.hospitals.publishers)


def stored_state(resources: Resources, publisher_id: str) -> StoredState:
    with resources.lake.open() as lake:
        state = publisher_state(lake, resources.hospitals, publisher_id)
        results = list(materializations(state))
        made = {result.asset_key for result in results}
        holders = [] if state.files else [SOURCE_FILE, *map(model_key, models()), REGISTRATION]
        checked = verdicts(state, partial(resources.lake.reader, resources.duckdb))
        return StoredState(results, checked, [key for key in holders if key not in made])


def publisher_state(lake: Lake, hospitals: HospitalResource, publisher_id: str) -> PublisherState:
    recorded = hospitals.publishers.get(publisher_id, Publisher())
    doubt = unconfirmed(lake, {publisher_id: recorded}).get(publisher_id)
    runs = registered_runs(lake.catalog, [publisher_id])
    return read_state(lake, publisher_id, runs, recorded.url, doubt)


def materializations(state: PublisherState) -> Iterator[dg.MaterializeResult]:
    """A refused file is none, or it would hide the failure of the run that refused it."""
    lake, manifest = state.lake, state.manifest
    yield from _download(state)
    if state.record.offered and not state.refusal:
        yield _source(lake, state.record.offered)
    elif manifest:
        yield _source(lake, manifest.archived)
    if not manifest:
        return
    # A run of an earlier release may lack one of today's models, or have one that is gone.
    described = {
        model_key(name): _describe_model(lake, manifest, name)
        for name in models()
        if name in manifest.models
    }
    described[REGISTRATION] = _describe_run(lake, manifest)
    # Dagster would record today's code version, and so hide that the run is outdated.
    built_by = {"dagster/code_version": manifest.run.transformation_fingerprint[:VERSION_LENGTH]}
    version = dg.DataVersion(manifest.run.run_id)
    for key, metadata in described.items():
        yield dg.MaterializeResult(
            asset_key=key, metadata=metadata, data_version=version, tags=built_by
        )


def _download(state: PublisherState) -> Iterator[dg.MaterializeResult]:
    result = partial(dg.MaterializeResult, asset_key=DOWNLOAD)
    if not (url := state.url):
        yield result(metadata={"url": "None is recorded."}, data_version=dg.DataVersion("none"))
    elif url.copy and not url.failure and not state.record.refusal_of(url.copy.source_file_id):
        digest = url.copy.source_file_id
        metadata = {"url": url.url, "source_file_id": digest}
        yield result(metadata=metadata, data_version=dg.DataVersion(digest[:32]))


def _source(lake: Lake, archived: ArchivedFile) -> dg.MaterializeResult:
    return dg.MaterializeResult(
        asset_key=SOURCE_FILE,
        data_version=dg.DataVersion(archived.source_file_id),
        metadata={
            "file": archived.name,
            "size_bytes": archived.size_bytes,
            "source_file_id": archived.source_file_id,
            "admitted_at": dg.MetadataValue.timestamp(archived.admitted_at),
            "archive": dg.MetadataValue.path(lake.storage.uri(archived.archive_key)),
        },
    )


def _describe_model(lake: Lake, manifest: Manifest, name: str) -> Metadata:
    metrics = manifest.models[name]
    return {
        "dagster/partition_row_count": metrics.rows,
        "rows_set_aside": metrics.rejected_rows,
        "size_bytes": metrics.size_bytes,
        "build_seconds": metrics.seconds,
        "file": manifest.archived.name,
        "period": manifest.run.period,
        "path": dg.MetadataValue.path(lake.storage.uri(manifest.artifacts[name].path)),
        **(_profile_chart(lake, manifest) if name == PROFILE else {}),
    }


def _profile_chart(lake: Lake, manifest: Manifest) -> Metadata:
    import pyarrow.parquet as pq

    from hospital_lakehouse.market.pages.charts import rate_profile

    try:
        with lake.storage.open(manifest.artifacts[PROFILE].path) as file:
            rows = pq.ParquetFile(file).read().to_pylist()
    except (MissingFileError, ValueError):
        return {}  # The check run_is_intact reports the damage.
    return {"rate profile": picture("Stated rates by methodology", rate_profile(rows))}


def _describe_run(lake: Lake, manifest: Manifest) -> Metadata:
    run = manifest.run
    tables = [{"table": f"hospital.{name}", "rows": rows} for name, rows in manifest.rows.items()]
    return {
        "hospital": manifest.envelope.hospital_name,
        "file": manifest.archived.name,
        "layout": manifest.envelope.layout,
        "file_version": run.file_version,
        "period": run.period,
        "run_id": run.run_id,
        "built_at": dg.MetadataValue.timestamp(run.built_at),
        "manifest": dg.MetadataValue.path(lake.storage.uri(run.manifest_key)),
        **listing("partitions", tables, see="civiclake catalog list"),
    }
