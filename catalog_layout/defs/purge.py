"""The nightly purge of Dagster's run history."""

import shutil
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
from pydantic import Field

from catalog_layout.defs.history import FINISHED

PURGE_JOB = "purge_run_history"
AT_ONCE = 500
_JOB_OF_ANY_ASSETS = "__ASSET_JOB"

IsOurs = Callable[[dg.DagsterRun], bool]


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
        instance = context.instance
        old = instance.get_run_ids(dg.RunsFilter(statuses=FINISHED, updated_before=before))
        unneeded = sorted(set(old) - _runs_with_latest_state(instance, assets))
        context.add_output_metadata({"purged": _purge_runs(instance, unneeded, is_ours)})

    @dg.job(name=PURGE_JOB)
    def job() -> None:
        """Delete civiclake's old runs, except those with a partition's latest materialization."""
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


def _purge_runs(instance: dg.DagsterInstance, run_ids: Sequence[str], is_ours: IsOurs) -> int:
    """Delete runs with their captured output. Dagster keeps their check results."""
    purged = 0
    for start in range(0, len(run_ids), AT_ONCE):
        runs = instance.get_runs(dg.RunsFilter(run_ids=run_ids[start : start + AT_ONCE]))
        for run in filter(is_ours, runs):
            shutil.rmtree(Path(instance.storage_directory(), run.run_id), ignore_errors=True)
            instance.delete_run(run.run_id)
            purged += 1
    return purged


def _runs_with_latest_state(instance: dg.DagsterInstance, assets: set[dg.AssetKey]) -> set[str]:
    """Those that hold some partition's latest materialization."""
    latest: dict[tuple[dg.AssetKey, str | None], str] = {}
    for asset in assets:
        cursor, has_more = None, True
        while has_more:
            records, cursor, has_more = instance.fetch_materializations(asset, AT_ONCE, cursor)
            for record in records:  # newest first
                latest.setdefault((asset, record.partition_key), record.run_id)
    return set(latest.values())
