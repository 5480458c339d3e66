"""The assets of a load, derived from the models' declarations, and what each one shows.

`source_file` shows the file that was last offered. The others show the publisher's current run,
as `hospital.*` does.
"""

from collections.abc import Iterator

import dagster as dg

from catalog_layout.defs.metadata import Metadata, listing, picture, table_metadata
from catalog_layout.defs.resources import WRITES_TO_LAKE
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.defs import keys
from hospital_lakehouse.defs.keys import REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.intake.archive import ArchivedFile
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.runs.identity import transformation_fingerprint
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.status import PublisherState

PROFILE = "mart_file_rate_profile"
VERSION_LENGTH = 12
_MEDALS = {"raw": "bronze", "mart": "gold"}


def asset_specs() -> list[dg.AssetSpec]:
    """Each after all that it depends on."""
    source = dg.AssetSpec(
        SOURCE_FILE,
        description="One archived copy of each price file that a publisher supplies, by SHA-256.",
        deps=[keys.DOWNLOAD, keys.INBOX],
        group_name=keys.LANDING,
        kinds={"bronze", "json", "csv"},
    )
    specs = [source, *map(_model_spec, models().values())]
    upstream = {dependency.asset_key for spec in specs for dependency in spec.deps}
    registration = dg.AssetSpec(
        REGISTRATION,
        description=(
            "One catalog partition per model and run, all committed together. Only then do "
            "`hospital.*` and `hospital_history.*` show the run."
        ),
        deps=[spec.key for spec in specs if spec.key not in upstream],
        group_name=keys.REGISTERED,
        kinds={"gold", "parquet"},
        tags=WRITES_TO_LAKE,
        code_version=transformation_fingerprint()[:VERSION_LENGTH],
    )
    return [*specs, registration]


def materializations(lake: Lake, state: PublisherState) -> Iterator[dg.MaterializeResult]:
    if state.offered:
        yield _source(lake, state.offered)
    if not (manifest := state.manifest):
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


def _model_spec(model: Model) -> dg.AssetSpec:
    return dg.AssetSpec(
        model_key(model.name),
        description=model.grain,
        deps=[model_key(name) for name in _made_from(model)] or [SOURCE_FILE],
        group_name=keys.LANDING if model.layer == "raw" else keys.MODELS,
        kinds={_MEDALS.get(model.layer, "silver"), "duckdb", "parquet"},
        tags={"layer": model.layer},
        code_version=transformation_fingerprint()[:VERSION_LENGTH],
        metadata={
            **table_metadata(model.table, f"hospital.{model.name}"),
            "catalog_table": str(model.table),
            "sql": dg.MetadataValue.md(f"```sql\n{model.sql}\n```"),
        },
    )


def _made_from(model: Model) -> set[str]:
    """What its SQL reads and its parent. Three models are instead gathered while others build."""
    if model.name == "rejected_row":
        return {other.name for other in models().values() if other.layer == "staging"}
    if model.name == "hospital_file":
        return {"stg_charge_item", "stg_charge_group", "stg_payer_rate", "rejected_row"}
    if model.name == "file_finding":
        return {*model.inputs, "rejected_row"}
    return {*model.inputs, *([model.parent.name] if model.parent else [])}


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
