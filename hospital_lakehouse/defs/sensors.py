"""Loading what is dropped in the inbox, and showing what was loaded outside these assets."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from threading import Thread

import dagster as dg

from hospital_lakehouse.defs.config import LoadConfig
from hospital_lakehouse.defs.keys import LOAD_JOB, NOTICE_TAG, add_publishers
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.intake.inbox.claims import archive_claims, claim_folders, free_claims, take
from hospital_lakehouse.intake.inbox.watch import Watch
from hospital_lakehouse.runs.notices import waiting_notices

FILES_IN_FLIGHT = 50
NOTICES_IN_FLIGHT = 20
# Dagster ends a tick after 60 s.
ARCHIVING_SECONDS = 15


@dg.sensor(
    job_name=LOAD_JOB, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING
)
def hospital_inbox(
    context: dg.SensorEvaluationContext, hospitals: dg.ResourceParam[HospitalResource]
) -> dg.SensorResult:
    """Load each file in `inbox/hospital/<publisher>/`, once it is completely written."""
    inbox = hospitals.inbox
    inbox.mkdir(parents=True, exist_ok=True)
    watch = Watch(**json.loads(context.cursor or "{}"))
    room = max(0, FILES_IN_FLIGHT - len(claim_folders(inbox)))
    for file in watch.look(inbox)[:room]:
        try:
            with take(inbox, file):
                pass  # A thread archives it, below.
        except OSError as error:
            context.log.warning(f"A file cannot be moved out of the inbox: {error}")
    if claim_folders(inbox):
        # A large file is still being archived when the tick ends. A later tick asks for its run.
        archiving = Thread(target=_archive, args=(hospitals,), name="archive inbox")
        archiving.start()
        archiving.join(ARCHIVING_SECONDS)
    requests = list(_follow_claims(context.instance, inbox))
    waiting = f"{len(watch.seen)} waiting in {inbox}, {len(claim_folders(inbox))} being loaded."
    return dg.SensorResult(requests, None if requests else waiting, json.dumps(asdict(watch)))


@dg.sensor(
    job_name=LOAD_JOB, minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING
)
def hospital_outside_loads(
    context: dg.SensorEvaluationContext, hospitals: dg.ResourceParam[HospitalResource]
) -> dg.SensorResult:
    """Show what the command line and the downloads have loaded, with its checks."""
    # This takes a run for each publisher: Dagster gives no partition a status for a runless check.
    requests = []
    with hospitals.open_lake() as lake:
        for publisher_id, keys in islice(waiting_notices(lake).items(), NOTICES_IN_FLIGHT):
            if run := _latest_run(context.instance, keys[0]):
                if _has_ended(run):
                    lake.storage.delete(keys[:1])
                continue
            *superseded, newest = keys
            lake.storage.delete(superseded)
            add_publishers(context.instance, [publisher_id])
            tags = {NOTICE_TAG: newest, "dagster/priority": "-1"}
            requests.append(LoadConfig().run_request(publisher_id, newest, tags))
    return dg.SensorResult(requests, None if requests else "No new load to show.")


def _archive(hospitals: HospitalResource) -> None:
    with hospitals.open_lake() as lake:
        archive_claims(lake, hospitals.inbox)


def _follow_claims(instance: dg.DagsterInstance, inbox: Path) -> Iterator[dg.RunRequest]:
    """Ask for each archived file's run, and clear the file away once that has ended."""
    for claim in free_claims(inbox):
        if not (digest := claim.source_file_id):
            continue
        key = f"{claim.folder.name}-{digest[:12]}"
        if not (run := _latest_run(instance, key)):
            add_publishers(instance, [claim.publisher_id])
            yield LoadConfig(source_file_id=digest).run_request(claim.publisher_id, key)
        elif run.is_success:
            claim.release()
        elif _has_ended(run):
            claim.refuse(_why_it_failed(instance, run))


def _latest_run(instance: dg.DagsterInstance, run_key: str) -> dg.DagsterRun | None:
    """A retry keeps its run's key."""
    runs = instance.get_runs(dg.RunsFilter(tags={"dagster/run_key": run_key}), limit=1)
    return runs[0] if runs else None


def _has_ended(run: dg.DagsterRun) -> bool:
    return run.is_finished and run.tags.get("dagster/will_retry") != "true"


def _why_it_failed(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    failures = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE)
    errors = (entry.get_dagster_event().step_failure_data.error for entry in failures)
    messages = [error.message.partition(": ")[2].strip() for error in errors if error]
    return "\n".join([*messages, f"Dagster run {run.run_id} ended as {run.status.value}."])
