"""Loading what is dropped in the inbox."""

import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Thread

import dagster as dg
import msgspec

from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.resources import LakeResource
from hospital_lakehouse.defs import keys
from hospital_lakehouse.defs.keys import add_publishers
from hospital_lakehouse.defs.loads import LoadConfig, load_job
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.intake.inbox import loading
from hospital_lakehouse.intake.inbox.loading import loading_folders
from hospital_lakehouse.intake.inbox.watch import REFUSED, Watch

# Dagster ends a tick after 60 s.
ARCHIVING_SECONDS = 15
NO_STRAYS = dg.AssetCheckKey(keys.INBOX, "no_stray_files")

inbox_folder = dg.AssetSpec(
    keys.INBOX,
    description="Price files that are dropped in `inbox/hospital/<publisher>/`.",
    group_name=keys.SOURCES,
    kinds={"bronze"},
)


@dg.asset_check(
    asset=keys.INBOX,
    description="Warns of files that could not be given to a publisher, such as one in no folder. "
    "They wait in `_refused/` until they are moved or deleted.",
)
def no_stray_files(hospitals: HospitalResource) -> dg.AssetCheckResult:
    return _judge_strays(list(loading.refused_files(hospitals.inbox))).result(NO_STRAYS)


class _InboxCursor(msgspec.Struct):
    watch: Watch = msgspec.field(default_factory=Watch)
    strays: str = ""


@dg.sensor(
    job=load_job,
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Loads each file in inbox/hospital/, once it is completely written.",
)
def hospital_inbox(
    context: dg.SensorEvaluationContext, lake: LakeResource, hospitals: HospitalResource
) -> dg.SensorResult:
    inbox = hospitals.inbox
    inbox.mkdir(parents=True, exist_ok=True)
    cursor = msgspec.json.decode(context.cursor or "{}", type=_InboxCursor)
    room = max(0, hospitals.files_in_flight - len(loading_folders(inbox)))
    for file in cursor.watch.look(inbox)[:room]:
        try:
            with loading.take(inbox, file):
                pass  # A thread archives it, below.
        except OSError as error:
            context.log.warning(f"{file} cannot be moved out of the inbox: {error}")
    if loading_folders(inbox):
        # A large file is still being archived when the tick ends. A later tick asks for its run.
        archiving = Thread(target=_archive, args=(lake, inbox), name="archive inbox")
        archiving.start()
        archiving.join(ARCHIVING_SECONDS)
    requests = list(_follow_loads(context.instance, inbox))

    events, strays = [], list(loading.refused_files(inbox))
    if (digest := _digest(str(stray.path) for stray in strays)) != cursor.strays:
        cursor.strays = digest
        events.append(_judge_strays(strays).evaluation(context.instance, NO_STRAYS))
    in_flight = len(loading_folders(inbox))
    waiting = f"{len(cursor.watch.seen)} waiting in {inbox}, {in_flight} being loaded."
    return dg.SensorResult(
        requests,
        None if requests else waiting,
        json.dumps(msgspec.to_builtins(cursor)),
        asset_events=events,
    )


def _judge_strays(strays: list[loading.RefusedFile]) -> Verdict:
    if not strays:
        return Verdict(True, "Every file was in a publisher's folder.")
    first, records = strays[0], [stray._asdict() for stray in strays]
    says = f"{first.dropped_as} was not loaded: {first.reason} It is now {first.path}"
    files = listing("files", records, see=f"ls -R inbox/hospital/{REFUSED}")
    return Verdict(False, says, {"count": len(strays), **files})


def _digest(names: Iterable[str]) -> str:
    return str(zlib.crc32(ascii(list(names)).encode()))


def _archive(lake: LakeResource, inbox: Path) -> None:
    with lake.open() as opened:
        loading.archive_all(opened, inbox)


def _follow_loads(instance: dg.DagsterInstance, inbox: Path) -> Iterator[dg.RunRequest]:
    """Ask for each archived file's run, and clear the file away once that has ended."""
    for taken in loading.idle_files(inbox):
        if not (digest := taken.source_file_id):
            continue
        key = f"{taken.folder.name}-{digest[:12]}"
        if not (run := _latest_run(instance, key)):
            add_publishers(instance, [taken.publisher_id])
            config = LoadConfig(source_file_id=digest).run_config()
            yield dg.RunRequest(key, config, partition_key=taken.publisher_id)
        elif run.is_success:
            taken.release()
        elif _has_ended(run):
            taken.refuse(_why_it_failed(instance, run))


def _latest_run(instance: dg.DagsterInstance, run_key: str) -> dg.DagsterRun | None:
    """A retry keeps its run's key."""
    runs = instance.get_runs(dg.RunsFilter(tags={"dagster/run_key": run_key}), limit=1)
    return runs[0] if runs else None


def _has_ended(run: dg.DagsterRun) -> bool:
    return run.is_finished and run.tags.get("dagster/will_retry") != "true"


def _why_it_failed(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    if run.status is dg.DagsterRunStatus.CANCELED:
        return (
            f"The file was not loaded, because Dagster run {run.run_id} was canceled. No fault was "
            "found in it. To load it, put it in the inbox again."
        )
    failures = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE)
    errors = (entry.get_dagster_event().step_failure_data.error for entry in failures)
    messages = [error.message.partition(": ")[2].strip() for error in errors if error]
    if not messages:  # Its process died.
        ends = instance.all_logs(run.run_id, dg.DagsterEventType.RUN_FAILURE)
        messages = [entry.get_dagster_event().message or "" for entry in ends]
    return "\n".join([*messages, f"Dagster run {run.run_id} failed."])
