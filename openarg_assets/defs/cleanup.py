"""A job and a schedule for each cleanup sweep."""

from pathlib import Path

import dagster as dg

from catalog_layout.defs.metadata import Metadata, listing
from openarg_assets.cleanup.sweeps import CleanupReport, Sweep, clean_up
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.errors import RawLayerError
from openarg_assets.marts.definitions import read_marts

_SCHEDULES = {
    Sweep.RETENTION: (
        "0 3 * * 0",
        "Drop versions beyond the newest few, once soak_days have passed.",
    ),
    Sweep.ORPHANS: ("0 */6 * * *", "Drop the tables of resources that their portal has let go."),
    Sweep.EMPTY: ("0 4 * * 0", "Drop large superseded tables that hold no rows."),
}


class SweepConfig(dg.Config):
    """A run that is launched by hand drops nothing until `dry_run` is switched off.

    A setting that is left out comes from [cleanup] in civiclake.toml.
    """

    dry_run: bool = True
    keep_last: int | None = None
    soak_days: float | None = None
    max_drops: int | None = None
    min_age_hours: float | None = None
    min_size_mb: float | None = None


def cleanup_definitions(marts_folder: Path) -> dg.Definitions:
    """The sweeps, which spare what the marts in `marts_folder` read. They need `raw_layer`."""
    jobs = {sweep: _job(sweep, marts_folder) for sweep in Sweep}
    schedules = [
        dg.ScheduleDefinition(
            job=jobs[sweep],
            cron_schedule=cron,
            description=purpose,
            run_config=dg.RunConfig(ops={_op_name(sweep): SweepConfig(dry_run=False)}),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
        for sweep, (cron, purpose) in _SCHEDULES.items()
    ]
    return dg.Definitions(jobs=list(jobs.values()), schedules=schedules)


def _job(sweep: Sweep, marts_folder: Path) -> dg.JobDefinition:
    @dg.op(name=_op_name(sweep))
    def run_sweep(config: SweepConfig, raw_layer: RawLayerResource) -> dg.Output[None]:
        overrides = config.model_dump(exclude={"dry_run"})
        try:
            with raw_layer.connect() as db:
                policy = raw_layer.cleanup_policy().overridden(**overrides)
                marts = read_marts(marts_folder)
                report = clean_up(db, [sweep], policy, marts, apply=not config.dry_run)
        except RawLayerError as error:
            raise dg.Failure(str(error)) from None
        return dg.Output(None, metadata=_describe(report))

    @dg.job(name=sweep.value, description=_SCHEDULES[sweep][1])
    def job() -> None:
        run_sweep()

    return job


def _describe(report: CleanupReport) -> Metadata:
    """What goes comes before what stays."""
    tables = [
        {
            "action": each.action,
            "table": each.table,
            "bytes": each.size_bytes,
            "reason": each.reason,
        }
        for each in sorted(report.tables, key=lambda each: each.action == "kept")
    ]
    dry_run = "civiclake raw cleanup"
    audit = 'civiclake raw sql "SELECT * FROM cache_drop_audit"'
    return {
        **{action: report.count(action) for action in ("dropped", "would drop", "kept")},
        **listing("tables", tables, audit if report.applied else dry_run),
        **listing("missing", [{"resource": source} for source in report.missing], dry_run),
    }


def _op_name(sweep: Sweep) -> str:
    return f"{sweep.name.lower()}_sweep"
