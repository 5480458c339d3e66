"""The sensor that loads what is dropped in the inbox."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from threading import Thread

import dagster as dg

from hospital_lakehouse.defs.config import LoadConfig
from hospital_lakehouse.defs.keys import LOAD_JOB, add_publishers
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.inbox.claims import Claim, archive_claims, claim_folders, free_claims, take
from hospital_lakehouse.inbox.watch import Watch

CLAIM_TAG = "civiclake/inbox_claim"
FILES_IN_FLIGHT = 50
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


def _archive(hospitals: HospitalResource) -> None:
    with hospitals.open_lake() as lake:
        archive_claims(lake, hospitals.inbox)


def _follow_claims(instance: dg.DagsterInstance, inbox: Path) -> Iterator[dg.RunRequest]:
    """Ask for each archived file's run, and clear the file away once that has ended."""
    for claim in free_claims(inbox):
        if not (digest := claim.source_file_id):
            continue
        key = f"{claim.folder.name}-{digest[:12]}"
        if runs := instance.get_runs(dg.RunsFilter(tags={CLAIM_TAG: key}), limit=1):
            _conclude(instance, claim, runs[0])
        else:
            add_publishers(instance, [claim.publisher_id])
            config = LoadConfig(source_file_id=digest)
            yield config.run_request(claim.publisher_id, key, {CLAIM_TAG: key})


def _conclude(instance: dg.DagsterInstance, claim: Claim, run: dg.DagsterRun) -> None:
    if run.is_success:
        claim.release()
    elif run.is_finished and run.tags.get("dagster/will_retry") != "true":
        reason = f"Dagster run {run.run_id} ended in status {run.status.value}."
        for entry in instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE):
            if error := entry.get_dagster_event().step_failure_data.error:
                reason = f"{error.message.partition(': ')[2].strip()}\n{reason}"
        claim.refuse(reason)
