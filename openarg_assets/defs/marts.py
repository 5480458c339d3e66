"""An asset and a check for each mart file, and the sensor that refreshes marts that are due."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from zlib import crc32

import dagster as dg

from catalog_layout.defs.checks import ERROR, Verdict
from catalog_layout.defs.history import data_version_of, latest_materialization, runs_under_way
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.replay import Resources, StoredState, Subject, fail_with
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from openarg_assets.database import Database
from openarg_assets.defs.keys import HEAVY_TABLES, MARTS, RAW_TABLES, mart_key
from openarg_assets.defs.portal_state import PAGE_TAG
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.landing.relations import Relation
from openarg_assets.marts.definitions import Mart, forget_others, read_marts, record
from openarg_assets.marts.macros import ANY_PORTAL
from openarg_assets.marts.refresh import DueMart, Refresh, due_marts, mart_state, refresh
from openarg_assets.query.browse import mart_states, portal_revisions

# A mart waits for its portals' harvests and the marts that it reads, but no longer than this.
LONGEST_WAIT = timedelta(hours=1)
MART_TAG = "civiclake/mart"
REFRESH_JOB, NEW_MART_JOB = "refresh_marts", "refresh_new_mart"
_LIST_ALL = "civiclake raw marts"


def mart_definitions(folder: Path) -> dg.Definitions:
    """The marts in `folder`. They need the resources `raw_layer` and `lake`."""
    marts = read_marts(folder)
    loaded = {mart.mart_id for mart in marts}
    assets = [_mart_asset(folder, mart, loaded) for mart in marts]
    jobs: list = [_new_mart_job(folder)]
    if assets:
        jobs.append(dg.define_asset_job(REFRESH_JOB, assets, description="Rebuild marts."))
    return dg.Definitions(
        assets=assets,
        asset_checks=[_mart_check(folder, mart.mart_id) for mart in marts],
        jobs=jobs,
        sensors=[_mart_sensor(folder, jobs, loaded)],
    )


def mart_subject(folder: Path) -> Subject:
    return Subject("marts", partial(_revisions, folder), partial(_stored_state, folder))


def _mart_asset(folder: Path, mart: Mart, loaded: Collection[str]) -> dg.AssetsDefinition:
    portals = (
        dg.AllPartitionMapping()
        if ANY_PORTAL in mart.portals
        else dg.SpecificPartitionsPartitionMapping(mart.portals)
    )
    landings = (RAW_TABLES, HEAVY_TABLES) if mart.portals else ()

    @dg.asset(
        key=mart_key(mart.mart_id),
        deps=[
            *(dg.AssetDep(landing, partition_mapping=portals) for landing in landings),
            *(mart_key(other) for other in mart.upstream if other in loaded),
        ],
        group_name=MARTS,
        description=mart.problem or mart.description or f"The rows of the query {mart.mart_id}.",
        kinds={"gold", "postgres", "parquet"},
        tags=WRITES_TO_LAKE,
        code_version=f"{crc32(mart.sql.encode()):08x}",
        metadata={"dagster/table_name": f"mart.{mart.mart_id}", "portals": ", ".join(mart.portals)},
    )
    def asset(
        context: dg.AssetExecutionContext, raw_layer: RawLayerResource, lake: LakeResource
    ) -> dg.MaterializeResult:
        current = _reread(folder, mart.mart_id)
        return _refresh(context.op_execution_context, current, raw_layer, lake)

    return asset


def _mart_check(folder: Path, mart_id: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=mart_key(mart_id),
        description="Fails if the mart's file cannot be used, its last refresh failed, or it reads "
        "a failed mart. Warns if it has no rows, or a table that its macros name is "
        "left out or stale.",
    )
    def sources_are_complete(raw_layer: RawLayerResource) -> dg.AssetCheckResult:
        with raw_layer.connect() as db:
            return _verdict(mart_state(db, _reread(folder, mart_id))).result(_check_key(mart_id))

    return sources_are_complete


def _new_mart_job(folder: Path) -> dg.JobDefinition:
    @dg.op
    def build_new_mart(
        context: dg.OpExecutionContext, raw_layer: RawLayerResource, lake: LakeResource
    ) -> None:
        mart = _reread(folder, context.run.tags.get(MART_TAG, ""))
        _refresh(context, mart, raw_layer, lake)

    @dg.job(name=NEW_MART_JOB)
    def refresh_new_mart() -> None:
        """For the sensor: rebuild a mart that has no asset until the definitions are reloaded."""
        build_new_mart()

    return refresh_new_mart


def _mart_sensor(folder: Path, jobs: list, loaded: Collection[str]) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=jobs,
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Refreshes a mart once its file has changed or its portals have landed new "
        "tables.",
    )
    def mart_sensor(
        context: dg.SensorEvaluationContext, raw_layer: RawLayerResource
    ) -> dg.SensorResult:
        instance, marts = context.instance, read_marts(folder)
        with raw_layer.connect() as db:
            forget_others(db, marts)
            record(db, marts)
            ready = [due for due in due_marts(db) if _is_ready(instance, due)]
        requests = [_request(due, is_asset=due.mart_id in loaded) for due in ready]
        return dg.SensorResult(requests, None if requests else "No mart is due.")

    return mart_sensor


def _is_ready(instance: dg.DagsterInstance, due: DueMart) -> bool:
    is_early = due.more_to_come and due.waited < LONGEST_WAIT
    return not is_early and not runs_under_way(instance, tags={MART_TAG: due.mart_id})


def _request(due: DueMart, *, is_asset: bool) -> dg.RunRequest:
    job = REFRESH_JOB if is_asset else NEW_MART_JOB
    return dg.RunRequest(
        # A refresh that fails is tried again after the next change, or on the next day.
        run_key=f"{job}:{due.mart_id}:{due.requests}:{datetime.now(UTC):%F}",
        job_name=job,
        asset_selection=[mart_key(due.mart_id)] if is_asset else None,
        tags={MART_TAG: due.mart_id},
    )


def _revisions(folder: Path, resources: Resources) -> dict[str, str]:
    """For each mart that was built or has failed, a text that changes with what its check reads."""
    marts = {mart.mart_id: mart for mart in read_marts(folder)}
    if not marts:
        return {}
    with resources.raw_layer.connect() as db:
        portals, states = portal_revisions(db), mart_states(db)
    return {
        mart.mart_id: ascii([state, [portals[each] for each in _portals_of(mart, portals)]])
        for state in states
        if (mart := marts.get(state["mart_id"])) and state["status"] != "pending"
    }


def _stored_state(folder: Path, resources: Resources, mart_id: str) -> StoredState:
    mart = _reread(folder, mart_id)
    with resources.raw_layer.connect() as db:
        state = mart_state(db, mart)
        # A mart that is due gets no event, so that Dagster goes on showing it as unsynced.
        is_current = not state.error and all(due.mart_id != mart_id for due in due_marts(db))
        pages = [_materialization(db, state, _inputs_tag(db, mart))] if is_current else []
    return StoredState(pages, {_check_key(mart_id): _verdict(state)})


def _portals_of(mart: Mart, known: Collection[str]) -> list[str]:
    return [portal for portal in known if {portal, ANY_PORTAL} & set(mart.portals)]


def _inputs_tag(db: Database, mart: Mart) -> dict[str, str]:
    """A digest of the data versions that Dagster has of the mart's portals, in the present run.

    A mart can be built before Dagster has heard of the landing that made it due, and Dagster then
    calls it unsynced. This tag changes once Dagster has heard, so the mart is reported again.
    """
    instance = dg.OpExecutionContext.get().instance
    versions = [
        data_version_of(latest_materialization(instance, asset, portal))
        for portal in _portals_of(mart, portal_revisions(db))
        for asset in (RAW_TABLES, HEAVY_TABLES)
    ]
    return {PAGE_TAG: f"{crc32(ascii(versions).encode()):08x}"}


def _reread(folder: Path, mart_id: str) -> Mart:
    """The file as it is now, which may have been edited since the definitions were loaded."""
    gone = Mart(mart_id, problem=f"{folder} has no file for it")
    return next((mart for mart in read_marts(folder) if mart.mart_id == mart_id), gone)


def _refresh(
    context: dg.OpExecutionContext, mart: Mart, raw_layer: RawLayerResource, lake: LakeResource
) -> dg.MaterializeResult:
    try:
        with raw_layer.connect() as db, lake.open() as opened:
            inputs = _inputs_tag(db, mart)
            built = refresh(db, opened, mart, force=True)
            if built.error:
                fail_with(context, built.error, {_check_key(mart.mart_id): _verdict(built)})
            return _materialization(db, built, inputs)
    except RawLayerError as error:
        raise dg.Failure(str(error)) from None


def _materialization(db: Database, built: Refresh, tags: dict[str, str]) -> dg.MaterializeResult:
    [built_at] = (row["refreshed_at"] for row in mart_states(db) if row["mart_id"] == built.mart_id)
    columns = dict(Relation("mart", built.mart_id).columns(db))
    sources = [{"macro": source.macro, "tables": source.tables} for source in built.sources]
    return dg.MaterializeResult(
        asset_key=mart_key(built.mart_id),
        data_version=dg.DataVersion(str(built_at.timestamp())),
        tags=tags,
        metadata={
            "dagster/row_count": built.rows,
            "dagster/column_schema": dg.TableSchema.from_name_type_dict(columns),
            **listing("sources", sources, _LIST_ALL),
            **listing("adjustments", [{"adjustment": x} for x in built.adjustments], _LIST_ALL),
        },
    )


def _verdict(state: Refresh) -> Verdict:
    if state.error:
        return Verdict(False, state.error, severity=ERROR)
    gaps = state.gaps
    says = f"mart {state.mart_id}: {gaps[0] if gaps else 'it has rows, from all of its sources'}"
    shown = listing("gaps", [{"gap": gap} for gap in gaps], _LIST_ALL)
    return Verdict(not gaps, says, {"count": len(gaps), **shown})


def _check_key(mart_id: str) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(mart_key(mart_id), "sources_are_complete")
