"""Looking after all hospitals: the page that lists them, and the removal of replaced runs."""

from collections import Counter
from datetime import timedelta
from textwrap import shorten
from typing import Any

import dagster as dg
from msgspec.structs import asdict
from pydantic import Field

from catalog_layout.defs.automation import OVERVIEW_TAG, follows_its_inputs
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import Metadata, listing
from catalog_layout.defs.resources import LakeResource
from hospital_lakehouse.defs.keys import REGISTERED, REGISTRATION, SOURCE_FILE, model_key
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.runs import retention
from hospital_lakehouse.status import overview

OVERVIEW = model_key("overview")
NO_PROBLEMS = dg.AssetCheckKey(OVERVIEW, "no_hospital_has_a_problem")
PROBLEM_LENGTH = 100
_LIST_ALL = "civiclake hospital list"


@dg.asset(
    key=OVERVIEW,
    deps=[SOURCE_FILE, REGISTRATION],
    group_name=REGISTERED,
    tags={OVERVIEW_TAG: ""},
    kinds={"gold"},
    automation_condition=follows_its_inputs(),
)
def hospital_overview(lake: LakeResource, hospitals: HospitalResource) -> dg.MaterializeResult:
    """One row per hospital, those with a problem first: its name, its file's date and its rates."""
    rows = sorted(_rows(lake, hospitals), key=lambda row: not row["problem"])
    metadata: Metadata = {
        "publishers": len(rows),
        "with_a_problem": sum(bool(row["problem"]) for row in rows),
        "rates": sum(row["rates"] or 0 for row in rows),
    }
    for row in rows:  # The column is narrow, and the check has each problem in full.
        row["problem"] = shorten(row["problem"] or "", PROBLEM_LENGTH, placeholder=" …")
    return dg.MaterializeResult(metadata=metadata | listing("hospitals", rows, _LIST_ALL))


@dg.asset_check(
    asset=OVERVIEW,
    description="Warns while any hospital has a refused file, no rates or a failing URL.",
)
def no_hospital_has_a_problem(
    lake: LakeResource, hospitals: HospitalResource
) -> dg.AssetCheckResult:
    rows = _rows(lake, hospitals)
    problems = [row for row in rows if row["problem"]]
    says = f"{len(problems):,} of {len(rows):,} hospitals have a problem."
    return Verdict(not problems, says, listing("problems", problems, _LIST_ALL)).result(NO_PROBLEMS)


refresh_overview = dg.define_asset_job(
    "refresh_hospital_overview", [OVERVIEW], description="List the hospitals as they are now."
)


def _rows(lake: LakeResource, hospitals: HospitalResource) -> list[dict[str, Any]]:
    with lake.open() as opened:
        return [
            {
                "publisher": row.publisher_id,
                "name": row.hospital_name,
                "date": row.effective_date,
                "rates": row.rates,
                "problem": row.problem,
            }
            for row in overview(opened, hospitals.publishers)
        ]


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
    context: dg.OpExecutionContext, config: RemovalConfig, lake: LakeResource
) -> None:
    with lake.open() as opened:
        removals = retention.clean_up(opened, timedelta(days=config.soak_days), apply=config.apply)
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


@dg.job
def remove_replaced_hospital_runs() -> None:
    """Remove the runs that a later build has replaced, each with an audit record."""
    remove_replaced_runs()


daily_removal = dg.ScheduleDefinition(
    name="remove_replaced_hospital_runs_daily",
    job=remove_replaced_hospital_runs,
    description="Removes the runs that a rebuild replaced more than a week ago.",
    cron_schedule="50 4 * * *",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
