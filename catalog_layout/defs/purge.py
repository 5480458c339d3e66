"""The nightly purge of Dagster's run history."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from pydantic import Field

from catalog_layout.defs.history import CHECKS, EVENTS, FINISHED

PURGE_JOB = "purge_run_history"
RUNS_AT_ONCE = 500
_JOB_OF_ANY_ASSETS = "__ASSET_JOB"


def purge_definitions(ours: dg.Definitions, keep_days: float | None) -> dg.Definitions:
    """Only runs of `ours` are purged, so that a project that merges them keeps its own."""

    class PurgeConfig(dg.Config):
        days: float | None = Field(
            keep_days, ge=0, le=36_500, description="How long a run is kept. Unset, for ever."
        )

    @dg.op
    def purge_old_runs(context: dg.OpExecutionContext, config: PurgeConfig) -> None:
        if config.days is None:
            context.log.info("Set run_history_days in civiclake.toml, or days in the run config.")
            return
        jobs = {PURGE_JOB, *(job.name for job in ours.resolve_all_job_defs())}
        assets = set(ours.resolve_all_asset_keys())

        def is_ours(run: dg.DagsterRun) -> bool:
            if run.job_name != _JOB_OF_ANY_ASSETS:
                return run.job_name in jobs
            checked = (check.asset_key for check in run.asset_check_selection or ())
            selected = {*(run.asset_selection or ()), *checked}
            return bool(selected) and selected <= assets

        before = datetime.now(UTC) - timedelta(days=config.days)
        context.add_output_metadata({"purged": purge_runs(context.instance, before, is_ours)})

    @dg.job(name=PURGE_JOB)
    def job() -> None:
        """Delete civiclake's old runs, but those that hold a partition's latest state."""
        purge_old_runs()

    @dg.schedule(
        "30 3 * * *",
        job=job,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Purges old runs, if run_history_days is set in civiclake.toml.",
    )
    def purge_run_history_daily() -> dg.RunRequest | dg.SkipReason:
        return (
            dg.SkipReason("run_history_days is not set.") if keep_days is None else dg.RunRequest()
        )

    return dg.Definitions(jobs=[job], schedules=[purge_run_history_daily])


def purge_runs(
    instance: dg.DagsterInstance, before: datetime, is_ours: Callable[[dg.DagsterRun], bool]
) -> int:
    """Delete runs that ended before a time, with their check results and their captured output."""
    storage: Any = instance.event_log_storage
    old = instance.get_run_ids(dg.RunsFilter(statuses=FINISHED, updated_before=before))
    needed, purged = _runs_with_latest_state(storage), 0
    unneeded = (run_id for run_id in old if run_id not in needed)
    while some := list(islice(unneeded, RUNS_AT_ONCE)):
        ids = [run.run_id for run in instance.get_runs(dg.RunsFilter(run_ids=some)) if is_ours(run)]
        with storage.index_connection() as db:  # `delete_run` leaves these.
            db.execute(CHECKS.delete().where(CHECKS.c.run_id.in_(ids)))
        for run_id in ids:
            shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)
            instance.delete_run(run_id)
        purged += len(ids)
    return purged


def _runs_with_latest_state(storage: Any) -> set[str]:
    """Those that hold some partition's latest materialization, attempt or check result."""
    last_events = (
        sa.select(sa.func.max(EVENTS.c.id))
        .where(EVENTS.c.asset_key.is_not(None))
        .group_by(EVENTS.c.asset_key, EVENTS.c.partition, EVENTS.c.dagster_event_type)
    )
    last_checks = sa.select(sa.func.max(CHECKS.c.id)).group_by(
        CHECKS.c.asset_key, CHECKS.c.check_name, CHECKS.c.partition
    )
    holders = sa.union(
        sa.select(EVENTS.c.run_id).where(EVENTS.c.id.in_(last_events)),
        sa.select(CHECKS.c.run_id).where(CHECKS.c.id.in_(last_checks)),
    )
    with storage.index_connection() as db:
        return set(db.execute(holders).scalars())
