"""An asset for each mart file, and the sensor that refreshes marts after their portals change."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from catalog_layout.defs.metadata import table_of
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.defs.runs import runs_under_way
from openarg_assets.defs.keys import GROUP, HEAVY_TABLES, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.landing.relations import Relation
from openarg_assets.marts.definitions import Mart, forget_others, read_marts, record
from openarg_assets.marts.macros import ANY_PORTAL
from openarg_assets.marts.refresh import due_marts, refresh

# A mart waits for its portals' harvests and the marts that it reads, but no longer than this.
LONGEST_WAIT = timedelta(hours=1)
MART_TAG = "civiclake/mart"
REFRESH_JOB = "refresh_marts"


def mart_key(mart_id: str) -> dg.AssetKey:
    return dg.AssetKey([GROUP, "mart", mart_id])


def mart_definitions(folder: Path) -> dg.Definitions:
    """The marts in `folder`. They need the resources `raw_layer` and `lake`."""
    marts = read_marts(folder)
    assets = [_mart_asset(folder, mart) for mart in marts]
    jobs: list = [_new_mart_job(folder)]
    if assets:
        jobs.append(dg.define_asset_job(REFRESH_JOB, assets, description="Rebuild marts."))
    sensor = _mart_sensor(folder, jobs, loaded={mart.mart_id for mart in marts})
    return dg.Definitions(assets=assets, jobs=jobs, sensors=[sensor])


def _mart_asset(folder: Path, mart: Mart) -> dg.AssetsDefinition:
    key = mart_key(mart.mart_id)
    portals = (
        dg.AllPartitionMapping()
        if ANY_PORTAL in mart.portals
        else dg.SpecificPartitionsPartitionMapping(mart.portals)
    )
    landings = (RAW_TABLES, HEAVY_TABLES) if mart.portals else ()
    complete = dg.AssetCheckSpec(
        "sources_are_complete",
        asset=key,
        description="The mart has rows, and no table that its macros name is left out or stale.",
    )

    @dg.asset(
        key=key,
        deps=[
            *(dg.AssetDep(landing, partition_mapping=portals) for landing in landings),
            *map(mart_key, mart.upstream),
        ],
        group_name=f"{GROUP}_marts",
        description=mart.description or mart.problem,
        kinds={"postgres", "parquet"},
        tags=WRITES_TO_LAKE,
        check_specs=[complete],
        metadata={"dagster/table_name": f"mart.{mart.mart_id}", "portals": ", ".join(mart.portals)},
    )
    def asset(
        raw_layer: dg.ResourceParam[RawLayerResource], lake: dg.ResourceParam[LakeResource]
    ) -> dg.MaterializeResult:
        return _refresh(folder, mart.mart_id, raw_layer, lake)

    return asset


def _new_mart_job(folder: Path) -> dg.JobDefinition:
    @dg.op
    def build_new_mart(
        context: dg.OpExecutionContext,
        raw_layer: dg.ResourceParam[RawLayerResource],
        lake: dg.ResourceParam[LakeResource],
    ) -> None:
        mart_id = context.run.tags.get(MART_TAG, "")
        built = _refresh(folder, mart_id, raw_layer, lake)
        context.log_event(dg.AssetMaterialization(mart_key(mart_id), metadata=built.metadata))

    @dg.job
    def refresh_new_mart() -> None:
        """For the sensor: rebuild a mart that has no asset until the definitions are reloaded."""
        build_new_mart()

    return refresh_new_mart


def _refresh(
    folder: Path, mart_id: str, raw_layer: RawLayerResource, lake: LakeResource
) -> dg.MaterializeResult:
    """Rebuild from the file as it is now, which may have been edited since it was loaded."""
    gone = Mart(mart_id, problem=f"{folder} has no file for it")
    mart = next((mart for mart in read_marts(folder) if mart.mart_id == mart_id), gone)
    try:
        with raw_layer.connect() as db, lake.open() as opened:
            built = refresh(db, opened, mart, force=True)
            columns = Relation("mart", mart_id).columns(db)
    except RawLayerError as error:
        raise dg.Failure(str(error)) from None
    if built.error:
        raise dg.Failure(built.error, allow_retries=False)
    return dg.MaterializeResult(
        metadata={
            "dagster/row_count": built.rows,
            "dagster/column_schema": dg.TableSchema.from_name_type_dict(dict(columns)),
            "sources": table_of(("macro", "tables"), [(s.macro, s.tables) for s in built.sources]),
            "adjustments": table_of(("adjustment",), [(note,) for note in built.adjustments]),
        },
        check_results=[
            dg.AssetCheckResult(
                passed=not built.gaps,
                severity=dg.AssetCheckSeverity.WARN,
                metadata={
                    "count": len(built.gaps),
                    "gaps": table_of(("gap",), [(gap,) for gap in built.gaps]),
                },
            )
        ],
    )


def _mart_sensor(folder: Path, jobs: list, loaded: set[str]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=jobs, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING
    )
    def mart_sensor(
        context: dg.SensorEvaluationContext, raw_layer: dg.ResourceParam[RawLayerResource]
    ) -> Iterator[dg.RunRequest]:
        """Refresh a mart once its file has changed, or its portals have landed new tables."""
        marts = read_marts(folder)
        with raw_layer.connect() as db:
            forget_others(db, marts)
            record(db, marts)
            waiting = due_marts(db)
        for mart in marts:
            if mart.problem:
                context.log.warning(f"mart {mart.mart_id}: {mart.problem}")
        for due in waiting:
            tags = {MART_TAG: due.mart_id}
            if due.more_to_come and due.waited < LONGEST_WAIT:
                continue
            if runs_under_way(context.instance, tags=tags):
                continue
            is_asset = due.mart_id in loaded
            yield dg.RunRequest(
                # A refresh that fails is tried again after the next change, or on the next day.
                run_key=f"{due.mart_id}:{due.requests}:{datetime.now(UTC):%F}",
                job_name=REFRESH_JOB if is_asset else "refresh_new_mart",
                asset_selection=[mart_key(due.mart_id)] if is_asset else None,
                tags=tags,
            )

    return mart_sensor
