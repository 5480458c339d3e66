"""Showing the loads of the command line and of download batches on the publishers' partitions.

This takes a run, because outside one Dagster can store a partition's check result only once.
"""

import dagster as dg

from hospital_lakehouse.defs.keys import add_publishers
from hospital_lakehouse.defs.report import log_results, report
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.notices import read_notice, waiting_notices

NOTICES_PER_RUN = 100
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


@dg.op
def show_notices(
    context: dg.OpExecutionContext, hospitals: dg.ResourceParam[HospitalResource]
) -> None:
    failures = []
    with hospitals.open_lake() as lake:
        for key in waiting_notices(lake)[:NOTICES_PER_RUN]:
            try:
                notice = read_notice(lake, key)
                results = list(report(lake, notice))
            except Exception as error:  # One notice must not hold up those behind it.
                failures.append(f"{lake.storage.uri(key)} cannot be shown: {error!r}")
                continue
            add_publishers(context.instance, [notice.admission.publisher_id])
            log_results(context, notice.admission.publisher_id, results)
            lake.storage.delete([key])
    if failures:
        raise dg.Failure("\n".join([*failures, "Deleting a notice loses no data."]))


@dg.job
def show_outside_loads() -> None:
    """Record the materializations and checks of hospital files that were loaded elsewhere."""
    show_notices()


@dg.sensor(
    job=show_outside_loads,
    minimum_interval_seconds=10,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def hospital_outside_loads(
    context: dg.SensorEvaluationContext, hospitals: dg.ResourceParam[HospitalResource]
) -> dg.RunRequest | dg.SkipReason:
    """Show each load made on the command line or by a download, with its checks."""
    under_way = dg.RunsFilter(job_name=show_outside_loads.name, statuses=UNFINISHED)
    if context.instance.get_run_ids(under_way, limit=1):
        return dg.SkipReason("A run is showing them now.")
    with hospitals.open_lake() as lake:
        keys = waiting_notices(lake)
    if not keys:
        return dg.SkipReason("Every load has been shown.")
    return dg.RunRequest(run_key=f"{len(keys)} up to {keys[-1]}")
