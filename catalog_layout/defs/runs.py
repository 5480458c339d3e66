"""Questions about Dagster's runs."""

from collections.abc import Mapping

import dagster as dg

_FINISHED = {dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED}


def runs_under_way(
    instance: dg.DagsterInstance, job_name: str | None = None, tags: Mapping[str, str] | None = None
) -> list[dg.DagsterRun]:
    statuses = [status for status in dg.DagsterRunStatus if status not in _FINISHED]
    return list(instance.get_runs(dg.RunsFilter(job_name=job_name, tags=tags, statuses=statuses)))
