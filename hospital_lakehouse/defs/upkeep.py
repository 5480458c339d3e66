"""The removal of runs that a later build has replaced."""

from collections import Counter
from datetime import timedelta

import dagster as dg
from msgspec.structs import asdict
from pydantic import Field

from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.resources import LakeResource
from hospital_lakehouse.runs import retention


class RemovalConfig(dg.Config):
    """The options of `civiclake hospital cleanup`."""

    soak_days: float = Field(
        retention.SOAK.days,
        ge=0,
        le=retention.MAX_SOAK_DAYS,
        description="How long a replaced run stays, for running queries.",
    )
    dry_run: bool = Field(True, description="Only report what would be removed.")


@dg.op
def remove_replaced_runs(
    context: dg.OpExecutionContext, config: RemovalConfig, lake: LakeResource
) -> None:
    with lake.open() as opened:
        soak = timedelta(days=config.soak_days)
        removals = retention.clean_up(opened, soak, apply=not config.dry_run)
    removals.sort(key=lambda removal: (not removal.problem, removal.status == "soaking"))
    see = "civiclake hospital cleanup, or hospital/audit/ in the lake once they are removed"
    problems = [removal.problem for removal in removals if removal.problem]
    metadata: Metadata = {
        **Counter(str(removal.status) for removal in removals),
        **listing("runs", list(map(asdict, removals)), see),
    }
    if problems:
        raise dg.Failure(f"Kept, as their replacements are damaged: {problems[0]}", metadata)
    context.add_output_metadata(metadata)


@dg.job(config={"ops": {"remove_replaced_runs": {"config": {"dry_run": True}}}})
def remove_replaced_hospital_runs() -> None:
    """Remove the runs that a later build has replaced, each with an audit record.

    By hand it is a dry run, until you set `dry_run` to false.
    """
    remove_replaced_runs()


daily_removal = dg.ScheduleDefinition(
    name="remove_replaced_hospital_runs_daily",
    job=remove_replaced_hospital_runs,
    description="Removes the runs that a rebuild has replaced, once no query can be reading them.",
    run_config={"ops": {"remove_replaced_runs": {"config": {"dry_run": False}}}},
    cron_schedule="50 4 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
