"""The nightly removal of runs that a rebuild has replaced."""

from collections import Counter
from datetime import timedelta

import dagster as dg
from msgspec.structs import asdict
from pydantic import Field

from catalog_layout.defs.metadata import records_table
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.runs import retention


class RemovalConfig(dg.Config):
    """The options of `civiclake hospital cleanup`."""

    soak_days: float = Field(
        retention.SOAK.days,
        ge=0,
        le=retention.MAX_SOAK_DAYS,
        description="How long a replaced run stays, for running queries.",
    )
    apply: bool = Field(True, description="Without this, the run only reports.")


@dg.op
def remove_replaced_runs(
    context: dg.OpExecutionContext,
    config: RemovalConfig,
    hospitals: dg.ResourceParam[HospitalResource],
) -> None:
    with hospitals.open_lake() as lake:
        removals = retention.clean_up(lake, timedelta(days=config.soak_days), apply=config.apply)
    problems = [removal.problem for removal in removals if removal.problem]
    metadata: dict[str, int | dg.TableMetadataValue] = {
        **Counter(str(removal.status) for removal in removals),
        "runs": records_table(list(map(asdict, removals))),
    }
    if problems:
        raise dg.Failure(f"Kept, as their replacements are damaged: {problems[0]}", metadata)
    context.add_output_metadata(metadata)


@dg.job
def remove_replaced_hospital_runs() -> None:
    """Remove the runs that a later build has replaced, each with an audit record."""
    remove_replaced_runs()


daily_removal = dg.ScheduleDefinition(
    name="remove_replaced_hospital_runs_daily",
    job=remove_replaced_hospital_runs,
    cron_schedule="50 4 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
