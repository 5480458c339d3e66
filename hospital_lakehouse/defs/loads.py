"""The assets of a load, derived from the models' declarations, and the one step that makes them.

The step fetches and loads what a run selects for its publisher, and then reports what is stored.
"""

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field

from catalog_layout.defs.checks import evaluations, partitioned_results
from catalog_layout.defs.history import input_versions, unreported, with_provenance
from catalog_layout.defs.metadata import table_metadata
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.lake import Lake
from hospital_lakehouse.checks import PublisherState, no_file_yet
from hospital_lakehouse.defs import checks, downloads, keys
from hospital_lakehouse.defs.downloads import DOWNLOAD_SUCCEEDED
from hospital_lakehouse.defs.keys import DOWNLOAD, PUBLISHERS, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.shown import VERSION_LENGTH, materializations, publisher_state
from hospital_lakehouse.errors import REFUSALS, HospitalError
from hospital_lakehouse.ingest import load, refresh
from hospital_lakehouse.intake.archive import find_archived
from hospital_lakehouse.intake.inbox.loading import take
from hospital_lakehouse.intake.inbox.watch import wait_for_file
from hospital_lakehouse.intake.publishers import checked_publisher
from hospital_lakehouse.intake.record import read_record
from hospital_lakehouse.models.declarations import Model, models
from hospital_lakehouse.options import LoadOptions
from hospital_lakehouse.runs.identity import transformation_fingerprint
from hospital_lakehouse.sources.links import links_of

_MEDALS = {"raw": "bronze", "mart": "gold"}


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
        )

    def run_config(self) -> dict[str, object]:
        return {"ops": {keys.LOAD_OP: {"config": self.stated}}}


@dg.multi_asset(
    name=keys.LOAD_OP,
    specs=[
        spec.replace_attributes(partitions_def=PUBLISHERS, skippable=True)
        for spec in (downloads.download, *_LOADED.values())
    ],
    check_specs=[spec for spec in checks.check_specs() if spec.asset_key != keys.URL],
    can_subset=True,
)
def hospital_models(
    context: dg.AssetExecutionContext,
    config: LoadConfig,
    lake: LakeResource,
    duckdb: DuckDBResource,
    hospitals: HospitalResource,
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
    """Bring a publisher up to date, and report its state."""
    open_reader = partial(lake.reader, duckdb)
    with lake.open() as opened:
        if context.selected_asset_keys:
            failures = _update(context, opened, config, hospitals)
            state = publisher_state(opened, hospitals, context.partition_key)
            if not failures:  # Or Dagster would count the partition as a success.
                yield from _report_assets(context, state)
            # The URL's check belongs to another step, and a failed step reaches none of its own.
            early = checks.verdicts(state, open_reader, None if failures else [DOWNLOAD_SUCCEEDED])
            yield from evaluations(context.instance, early, state.publisher_id)
            if failures:
                says = checks.with_run_config("\n".join(dict.fromkeys(failures)))
                raise dg.Failure(says, allow_retries=False)
        yield from partitioned_results(
            context.op_execution_context,
            PUBLISHERS,
            lambda name, selected: checks.verdicts(
                publisher_state(opened, hospitals, name), open_reader, selected
            ),
        )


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
    failures = []
    try:
        options = config.load_options(hospitals, publisher_id)
        if DOWNLOAD in selected:
            failures += _fetch(lake, hospitals, publisher_id, options)
        if selected & _LOADED.keys():
            _load(lake, hospitals.inbox, publisher_id, config, options)
    except REFUSALS as error:
        failures.append(str(error))
    return failures


def _fetch(
    lake: Lake, hospitals: HospitalResource, publisher_id: str, options: LoadOptions
) -> list[str]:
    from hospital_lakehouse.sources.polling import poll

    links = [link for link in links_of(hospitals.publishers) if link.publisher_id == publisher_id]
    results = poll(lake, links, lambda _: options)
    return [result.problem for result in results if result.problem]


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
        raise HospitalError(no_file_yet(publisher_id))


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
    context: dg.AssetExecutionContext, state: PublisherState
) -> Iterator[dg.MaterializeResult]:
    """The models are published together, so a run of some also shows what the others now hold."""
    instance, name, has_unselected = context.instance, state.publisher_id, False
    for result in materializations(state):
        spec = _LOADED.get(result.asset_key or DOWNLOAD, downloads.download)
        if spec.key not in context.selected_asset_keys:
            for event in unreported(instance, result, name):
                context.log_event(with_provenance(instance, event, spec))
                has_unselected = True
            continue
        # Dagster noted the unselected inputs as they were when the step began.
        inputs = input_versions(instance, spec, name) if has_unselected else {}
        yield dg.MaterializeResult(
            asset_key=spec.key,
            metadata=result.metadata,
            data_version=result.data_version,
            tags={**inputs, **(result.tags or {})},
        )
