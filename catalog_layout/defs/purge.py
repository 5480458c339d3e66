"""The nightly purge of Dagster's run history."""

from datetime import UTC, datetime, timedelta

import dagster as dg
from pydantic import Field

from catalog_layout.defs.history import purge_runs

PURGE_JOB = "purge_run_history"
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
