"""The assets of a load, derived from the models' declarations, and the one step that makes them.

The step fetches and loads what a run selects for its publisher, and then reports what is stored.
`source_file` shows the file that was last offered. The others show the publisher's current run,
as `hospital.*` does.
"""

from collections.abc import Collection, Iterator
from datetime import date
from functools import partial
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from catalog_layout.defs.checks import Verdict, partitioned_results
from catalog_layout.defs.history import unreported
from catalog_layout.defs.metadata import Metadata, listing, picture, table_metadata
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.errors import MissingFileError
from catalog_layout.lake import Lake
from hospital_lakehouse.defs import checks, downloads, keys
from hospital_lakehouse.defs.keys import DOWNLOAD, PUBLISHERS, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.ingest import load, refresh
from hospital_lakehouse.intake.archive import ArchivedFile, find_archived
from hospital_lakehouse.intake.inbox.loading import take
from hospital_lakehouse.intake.inbox.watch import wait_for_file
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.intake.record import read_record
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs import outbox
from hospital_lakehouse.runs.identity import transformation_fingerprint
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.sources.links import LinkStatus, links_of
from hospital_lakehouse.status import PublisherState, publisher_state

PROFILE = "mart_file_rate_profile"
VERSION_LENGTH = 12
_MEDALS = {"raw": "bronze", "mart": "gold"}
REPORT_ONLY_TAG = "civiclake/notice"
"""A run with this tag reports what was done elsewhere, and fetches and loads nothing."""


def _asset_specs() -> list[dg.AssetSpec]:
    """Each after all that it depends on."""
    source = dg.AssetSpec(
        SOURCE_FILE,
        description="One archived copy of each price file that a publisher supplies, by SHA-256.",
        deps=[DOWNLOAD, keys.INBOX],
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
    """What its SQL reads, and its parent. Three models get their rows from the build itself."""
    if model.name == "rejected_row":
        return {other.name for other in models().values() if other.layer == "staging"}
    if model.name == "hospital_file":
        return {"stg_charge_item", "stg_charge_group", "stg_payer_rate", "rejected_row"}
    if model.name == "file_finding":
        return {*model.inputs, "rejected_row"}
    return {*model.inputs, *([model.parent.name] if model.parent else [])}


_LOADED = {spec.key: spec for spec in _asset_specs()}


class LoadConfig(dg.Config):
    """The options of `civiclake hospital ingest`."""

    source_file_id: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="SHA-256 of a file that this publisher has supplied.",
    )
    as_of: str | None = Field(
        default=None, description="Judge freshness on this day, as YYYY-MM-DD."
    )
    max_rejected: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The share of rates, or of groups, that may be set aside.",
    )
    replace: bool = Field(
        default=False, description="Make it current, whatever its locations and date."
    )
    encoding: str | None = Field(default=None, description="By default it is detected.")

    @property
    def stated(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)

    def load_options(self, hospitals: HospitalResource, publisher_id: str) -> LoadOptions:
        try:
            as_of = date.fromisoformat(self.as_of) if self.as_of else None
        except ValueError:
            raise HospitalError(f"as_of is {self.as_of!r}. Write it as YYYY-MM-DD.") from None
        return hospitals.load_options(
            checked_publisher(publisher_id),
            as_of=as_of,
            max_rejected=self.max_rejected,
            replaces=self.replace,
            encoding=self.encoding or None,
            notify_dagster=False,
        )

    def run_config(self) -> dict[str, object]:
        return {"ops": {keys.LOAD_OP: {"config": self.stated}}}


@dg.multi_asset(
    name=keys.LOAD_OP,
    specs=[
        spec.replace_attributes(partitions_def=PUBLISHERS, skippable=True)
        for spec in (downloads.download, *_LOADED.values())
    ],
    check_specs=checks.check_specs(),
    can_subset=True,
)
def hospital_models(
    context: dg.AssetExecutionContext,
    config: LoadConfig,
    lake: LakeResource,
    duckdb: DuckDBResource,
    hospitals: HospitalResource,
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
    """Bring a publisher up to date, and report its state even if that fails."""
    with lake.open() as opened:
        failures = []
        if context.selected_asset_keys:
            if REPORT_ONLY_TAG not in context.run.tags:
                failures = _update(context, opened, config, hospitals)
            yield from _report_assets(context, opened, hospitals)

        def judge(
            publisher_id: str, selected: Collection[dg.AssetCheckKey]
        ) -> dict[dg.AssetCheckKey, Verdict]:
            state = publisher_state(opened, publisher_id)
            evidence = checks.Evidence(state, opened, partial(lake.reader, duckdb))
            return checks.verdicts(evidence, selected)

        yield from partitioned_results(context.op_execution_context, PUBLISHERS, judge)
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)


load_job = dg.define_asset_job(
    keys.LOAD_JOB,
    dg.AssetSelection.assets(*_LOADED),
    description="Load a publisher's waiting file, or else rebuild its runs and retry a refusal.",
)


def _update(
    context: dg.AssetExecutionContext, lake: Lake, config: LoadConfig, hospitals: HospitalResource
) -> list[str]:
    """Returns what went wrong. A URL that is down does not keep a waiting file from loading."""
    publisher_id, selected = context.partition_key, context.selected_asset_keys
    # The models are published together, so a run of some has the sensor report the others.
    before = None if selected >= _LOADED.keys() else publisher_state(lake, publisher_id)
    failures = []
    try:
        options = config.load_options(hospitals, publisher_id)
        if DOWNLOAD in selected:
            failures += _fetch(lake, hospitals, publisher_id, options)
        if selected & _LOADED.keys():
            _load(lake, hospitals.inbox, publisher_id, config, options)
    except REFUSALS as error:
        failures.append(str(error))
    if before and (failures or publisher_state(lake, publisher_id) != before):
        outbox.notify(lake, publisher_id)
    return failures


def _fetch(
    lake: Lake, hospitals: HospitalResource, publisher_id: str, options: LoadOptions
) -> list[str]:
    from hospital_lakehouse.sources.polling import poll

    links = [link for link in links_of(hospitals.publishers) if link.publisher_id == publisher_id]
    results = poll(lake, links, lambda _: options)
    return [result.problem for result in results if result.status is LinkStatus.DOWNLOAD_FAILED]


def _load(
    lake: Lake, inbox: Path, publisher_id: str, config: LoadConfig, options: LoadOptions
) -> None:
    if config.source_file_id:
        load(lake, find_archived(lake, publisher_id, config.source_file_id), options)
    elif file := wait_for_file(inbox, publisher_id):
        _load_from_inbox(lake, inbox, file, options)
    elif config.stated and (offered := read_record(lake, publisher_id).offered):
        load(lake, offered, options)
    elif not refresh(lake, publisher_id, options):
        raise HospitalError(checks.no_file_yet(publisher_id))


def _load_from_inbox(lake: Lake, inbox: Path, file: Path, options: LoadOptions) -> None:
    with take(inbox, file) as taken:
        if taken is None:
            raise HospitalError(f"Another run has just taken {file}, and will load it.")
        try:
            load(lake, taken.archive(lake), options)
        except REFUSALS as error:
            taken.refuse(str(error))
            raise
        taken.release()


def _report_assets(
    context: dg.AssetExecutionContext, lake: Lake, hospitals: HospitalResource
) -> Iterator[dg.MaterializeResult | dg.AssetCheckEvaluation]:
    publisher_id, selected = context.partition_key, context.selected_asset_keys
    url = hospitals.urls().get(publisher_id)
    fetched, verdict = downloads.read_download(lake, publisher_id, url)
    if fetched and DOWNLOAD in selected:
        yield fetched
    elif fetched:
        # Without this, Dagster would warn for ever that the file's upstream is missing.
        for event in unreported(context.instance, fetched, publisher_id):
            context.log_event(event)
    yield verdict.evaluation(context.instance, downloads.DOWNLOAD_SUCCEEDED, publisher_id)
    for result in _materializations(lake, publisher_state(lake, publisher_id)):
        if result.asset_key in selected:
            yield result


def _materializations(lake: Lake, state: PublisherState) -> Iterator[dg.MaterializeResult]:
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
