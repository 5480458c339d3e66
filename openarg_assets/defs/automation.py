"""The jobs that keep portals fresh, and what starts them."""

import dagster as dg

from catalog_layout.defs.runs import runs_under_way
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Lane, backlogs

_NO_PORTAL = "No portal yet: name one with `civiclake raw harvest`."

harvest_job = dg.define_asset_job(
    "harvest_portal",
    dg.AssetSelection.assets(CATALOGUE, RAW_TABLES),
    description="Read a portal's catalogue, and land the first batch of its resources.",
)
batch_job = dg.define_asset_job(
    "land_portal_batch",
    dg.AssetSelection.assets(RAW_TABLES),
    description="Land the next batch of a portal's due resources.",
)
heavy_job = dg.define_asset_job(
    "land_heavy_files",
    dg.AssetSelection.assets(HEAVY_TABLES) | dg.AssetSelection.checks_for_assets(RAW_TABLES),
    description="Land a portal's large files, one at a time and with more memory.",
    tags={"dagster-celery/queue": "heavy"},
)


@dg.schedule("0 6 * * *", job=harvest_job, default_status=dg.DefaultScheduleStatus.RUNNING)
def harvest_portals_daily(
    context: dg.ScheduleEvaluationContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> list[dg.RunRequest] | dg.SkipReason:
    """Harvest every portal in civiclake.toml."""
    portals = sorted(raw_layer.portal_ids())
    if not portals:
        return dg.SkipReason(_NO_PORTAL)
    context.instance.add_dynamic_partitions(str(PORTALS.name), portals)
    return [dg.RunRequest(run_key=portal, partition_key=portal) for portal in portals]


@dg.sensor(
    jobs=[batch_job, heavy_job],
    minimum_interval_seconds=30,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def portal_backlog(
    context: dg.SensorEvaluationContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> dg.SensorResult:
    """Give each portal a partition, and land what is due: later batches, large files, leftovers."""
    portals = raw_layer.portal_ids()
    if not portals:
        return dg.SensorResult(skip_reason=_NO_PORTAL)
    with raw_layer.connect() as db:
        waiting = [backlog for backlog in backlogs(db) if backlog.portal_id in portals]
    busy = _lanes_with_runs(context.instance) if waiting else set()
    new = sorted({*portals} - {*context.instance.get_dynamic_partitions(str(PORTALS.name))})
    return dg.SensorResult(
        [
            dg.RunRequest(
                run_key=f"{backlog.portal_id}:{backlog.lane.name}:{backlog.state}",
                job_name=(heavy_job if backlog.lane is HEAVY else batch_job).name,
                partition_key=backlog.portal_id,
            )
            for backlog in waiting
            if (backlog.portal_id, backlog.lane) not in busy
        ],
        dynamic_partitions_requests=[PORTALS.build_add_request(new)] if new else [],
    )


def _lanes_with_runs(instance: dg.DagsterInstance) -> set[tuple[str | None, Lane]]:
    return {
        (run.tags.get("dagster/partition"), lane)
        for job, lane in ((harvest_job, LIGHT), (batch_job, LIGHT), (heavy_job, HEAVY))
        for run in runs_under_way(instance, job.name)
    }
