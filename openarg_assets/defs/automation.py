"""The jobs that keep portals fresh, and what starts them."""

import json
from collections.abc import Iterator, Mapping
from zlib import crc32

import dagster as dg

from catalog_layout.defs.history import forget_partition, runs_under_way
from openarg_assets.defs.checks import checked_revisions, portal_checks
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, OVERVIEW, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.lanes import HEAVY, LIGHT, Backlog, Lane, backlogs
from openarg_assets.query.browse import portal_revisions

_NO_PORTAL = "No portal yet: add one under [portals], or with `civiclake raw harvest`."
_CHECKS = dg.AssetSelection.checks(portal_checks)

harvest_job = dg.define_asset_job(
    "harvest_portal",
    dg.AssetSelection.assets(CATALOGUE, RAW_TABLES),
    description="Read a portal's catalogue, and land the first batch of its resources.",
)
batch_job = dg.define_asset_job(
    "land_portal_batch",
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
        portals = sorted({*raw_layer.portal_ids(), *portal_revisions(db)})
    if not portals:
        return dg.SkipReason(_NO_PORTAL)
    context.instance.add_dynamic_partitions(str(PORTALS.name), portals)
    return [dg.RunRequest(run_key=portal, partition_key=portal) for portal in portals]


@dg.sensor(
    jobs=[batch_job, heavy_job, overview_job],
    minimum_interval_seconds=30,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Gives each portal a partition, lands what is due (later batches, large files, "
    "leftovers), and checks a portal again when the command line or a clean-up has changed it.",
)
def portal_backlog(
    context: dg.SensorEvaluationContext, raw_layer: RawLayerResource
) -> dg.SensorResult:
    instance, harvested = context.instance, raw_layer.portal_ids()
    with raw_layer.connect() as db:
        revisions = portal_revisions(db)
        waiting = [backlog for backlog in backlogs(db) if backlog.portal_id in harvested]
    portals = {*harvested, *revisions}
    partitions = set(instance.get_dynamic_partitions(str(PORTALS.name)))
    new, gone = sorted(portals - partitions), sorted(partitions - portals)
    for portal in gone:
        forget_partition(instance, [CATALOGUE, RAW_TABLES, HEAVY_TABLES], portal)
        instance.delete_dynamic_partition(str(PORTALS.name), portal)

    # The cursor is the last state of the portals in which every check had been run or requested.
    state, with_backlog = json.dumps(revisions), {each.portal_id for each in waiting}
    if state != context.cursor:
        waiting += _unchecked(instance, revisions, unless=with_backlog)
    busy = _lanes_with_runs(instance) if waiting else set()
    requests = [
        dg.RunRequest(
            run_key=f"{backlog.portal_id}:{backlog.lane.name}:{backlog.state}",
            job_name=(heavy_job if backlog.lane is HEAVY else batch_job).name,
            partition_key=backlog.portal_id,
        )
        for backlog in waiting
        if (backlog.portal_id, backlog.lane) not in busy
    ]
    if gone:
        requests.append(dg.RunRequest(job_name=overview_job.name))
    why_none = "Nothing is due." if portals else _NO_PORTAL
    return dg.SensorResult(
        requests,
        None if requests else why_none,
        cursor=context.cursor if with_backlog or busy else state,
        dynamic_partitions_requests=[PORTALS.build_add_request(new)] if new else [],
    )


def _unchecked(
    instance: dg.DagsterInstance, revisions: Mapping[str, str], unless: set[str]
) -> Iterator[Backlog]:
    """A portal that has changed since its checks gets a batch, in which nothing need be due."""
    for portal, checked in checked_revisions(instance, revisions.keys() - unless).items():
        if checked != revisions[portal]:
            yield Backlog(portal, LIGHT, f"{crc32((checked + revisions[portal]).encode()):x}")


def _lanes_with_runs(instance: dg.DagsterInstance) -> set[tuple[str | None, Lane]]:
    return {
        (run.tags.get("dagster/partition"), lane)
        for job, lane in ((harvest_job, LIGHT), (batch_job, LIGHT), (heavy_job, HEAVY))
        for run in runs_under_way(instance, job.name)
    }
