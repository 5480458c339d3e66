"""The jobs that keep portals fresh, and what starts them."""

import dagster as dg

from catalog_layout.defs.history import PARTITION_TAG, add_partitions
from openarg_assets.defs.assets import portal_checks
from openarg_assets.defs.keys import (
    BATCH_JOB,
    CATALOGUE,
    HEAVY_TABLES,
    OVERVIEW,
    PORTALS,
    RAW_TABLES,
)
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.lanes import HEAVY, Backlog, backlogs
from openarg_assets.query.browse import portal_revisions

_NO_PORTAL = "No portal yet: add one under [portals], or with `civiclake raw harvest`."
_CHECKS = dg.AssetSelection.checks(portal_checks)

harvest_job = dg.define_asset_job(
    "harvest_portal",
    dg.AssetSelection.assets(CATALOGUE, RAW_TABLES),
    description="Read a portal's catalog, and land the first batch of its resources.",
)
batch_job = dg.define_asset_job(
    BATCH_JOB,
    dg.AssetSelection.assets(RAW_TABLES) | _CHECKS,
    description="Land the next batch of a portal's due resources, and check the portal.",
)
heavy_job = dg.define_asset_job(
    "land_heavy_files",
    dg.AssetSelection.assets(HEAVY_TABLES) | _CHECKS,
    description="Land a portal's large files, one at a time and with more memory.",
    tags={"dagster-celery/queue": "heavy"},
)
overview_job = dg.define_asset_job(
    "refresh_portal_overview", [OVERVIEW], description="List the portals as they are now."
)
JOBS = (harvest_job, batch_job, heavy_job, overview_job)
_ASSETS_LANDED = {
    harvest_job.name: {RAW_TABLES},
    batch_job.name: {RAW_TABLES},
    heavy_job.name: {HEAVY_TABLES},
}
_RUNS_CONSIDERED = 50


@dg.schedule(
    "0 6 * * *",
    job=harvest_job,
    default_status=dg.DefaultScheduleStatus.RUNNING,
    description="Harvests every portal in civiclake.toml, and checks those landed by hand.",
)
def harvest_portals_daily(
    context: dg.ScheduleEvaluationContext, raw_layer: RawLayerResource
) -> list[dg.RunRequest] | dg.SkipReason:
    with raw_layer.connect() as db:
        portals = list(portal_revisions(db, raw_layer.portal_ids()))
    if not portals:
        return dg.SkipReason(_NO_PORTAL)
    add_partitions(context.instance, PORTALS, portals)
    return [dg.RunRequest(run_key=portal, partition_key=portal) for portal in portals]


@dg.sensor(
    jobs=[batch_job, heavy_job],
    minimum_interval_seconds=30,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Lands what a harvest has left: later batches, large files, and the rest of one "
    "that crashed. A harvest that you terminate stays stopped until the next one.",
)
def portal_backlog(
    context: dg.SensorEvaluationContext, raw_layer: RawLayerResource
) -> dg.SensorResult:
    instance, harvested = context.instance, raw_layer.portal_ids()
    with raw_layer.connect() as db:
        waiting = [backlog for backlog in backlogs(db) if backlog.portal_id in harvested]
    requests, reasons = [], {}
    for backlog in waiting:
        portal = backlog.portal_id
        if reason := _reason_to_wait(instance, backlog):
            reasons[portal] = f"{portal}: {reason}."
            continue
        add_partitions(instance, PORTALS, [portal])
        requests.append(
            dg.RunRequest(
                run_key=f"{portal}:{backlog.lane.name}:{backlog.state}",
                job_name=(heavy_job if backlog.lane is HEAVY else batch_job).name,
                partition_key=portal,
            )
        )
    why_none = " ".join(reasons.values()) or ("Nothing is due." if harvested else _NO_PORTAL)
    return dg.SensorResult(requests, None if requests else why_none)


def _reason_to_wait(instance: dg.DagsterInstance, backlog: Backlog) -> str:
    of_portal = dg.RunsFilter(tags={PARTITION_TAG: backlog.portal_id})
    is_resumed = False
    for record in instance.get_run_records(of_portal, limit=_RUNS_CONSIDERED):  # newest first
        run = record.dagster_run
        # A publisher may have the same partition key as a portal.
        landing = _ASSETS_LANDED.get(run.job_name, run.asset_selection or set())
        if not landing & {RAW_TABLES, HEAVY_TABLES}:
            continue
        if (
            not run.is_finished
            and (HEAVY_TABLES if backlog.lane is HEAVY else RAW_TABLES) in landing
        ):
            return "a run is landing its files"
        was_stopped = run.status is dg.DagsterRunStatus.CANCELED and not is_resumed
        if was_stopped and (record.end_time or 0) > backlog.requested_at.timestamp():
            return "its harvest was terminated, so the rest waits for the next one"
        is_resumed |= "dagster/sensor_name" not in run.tags
    return ""
