"""Loading what is dropped in the inbox, and following what is done outside Dagster."""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from threading import Thread
from typing import Any

import dagster as dg
import msgspec

from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.history import forget_partition, latest_materialization
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.resources import LakeResource
from catalog_layout.lake import Lake
from hospital_lakehouse.defs import keys
from hospital_lakehouse.defs.keys import LOAD_JOB, PUBLISHERS, add_publishers
from hospital_lakehouse.defs.loads import REPORT_ONLY_TAG, LoadConfig, hospital_models, load_job
from hospital_lakehouse.defs.market import hospital_market, refresh_market
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.upkeep import refresh_overview
from hospital_lakehouse.intake.inbox import loading
from hospital_lakehouse.intake.inbox.loading import loading_folders
from hospital_lakehouse.intake.inbox.watch import REFUSED, Watch
from hospital_lakehouse.runs import outbox
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.status import publisher_state, publishers

REPORTS_IN_FLIGHT = 20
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


@dg.sensor(
    jobs=[load_job, refresh_overview, refresh_market],
    minimum_interval_seconds=10,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Gives each publisher a partition, and reports what the command line and the "
    "downloads have loaded, refused or removed.",
)
def hospital_outside_loads(
    context: dg.SensorEvaluationContext, lake: LakeResource, hospitals: HospitalResource
) -> dg.SensorResult:
    instance, recorded = context.instance, _digest(hospitals.publishers)
    summaries = set()
    if context.cursor is None:
        _clear_former_market_cursor(instance)
    with lake.open() as opened:
        if recorded != context.cursor:
            summaries |= _follow_settings(instance, opened, hospitals)
        messages = dict(_unreported_messages(instance, opened))
        runs = registered_runs(opened.catalog, messages.keys()) if messages else []
        for name in messages.keys() - {run.publisher_id for run in runs}:
            is_known = name in hospitals.publishers or publisher_state(opened, name).offered
            summaries |= _forget(instance, name, keep_partition=bool(is_known))
            if not is_known:
                opened.storage.delete([messages.pop(name)])
    add_publishers(instance, list(messages))
    requests = [_report_request(name, message) for name, message in messages.items()]
    requests += [dg.RunRequest(job_name=name) for name in sorted(summaries)]
    return dg.SensorResult(requests, None if requests else "Nothing new to report.", recorded)


def _report_request(publisher_id: str, message: str) -> dg.RunRequest:
    tags = {REPORT_ONLY_TAG: message, "dagster/priority": "-1"}
    return dg.RunRequest(message, tags=tags, job_name=LOAD_JOB, partition_key=publisher_id)


def _clear_former_market_cursor(instance: dg.DagsterInstance) -> None:
    """Release 0.1 kept JSON there, on which an automation condition's every tick would fail."""
    for sensor in instance.all_instigator_state():
        data: Any = sensor.instigator_data
        if sensor.name == hospital_market.name and data and (data.cursor or "").startswith("{"):
            instance.update_instigator_state(sensor.with_data(data._replace(cursor=None)))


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


def _follow_settings(
    instance: dg.DagsterInstance, lake: Lake, hospitals: HospitalResource
) -> set[str]:
    """Add and delete partitions. Returns the jobs that must run because of it."""
    stored, recorded = publishers(lake), set(hospitals.publishers)
    partitions = set(instance.get_dynamic_partitions(str(PUBLISHERS.name)))
    add_publishers(instance, sorted((stored | recorded) - partitions))
    jobs = {refresh_overview.name} if recorded - stored - partitions else set()
    inbox = hospitals.inbox
    for name in partitions - stored - recorded:
        folders = (parent / name for parent in (inbox, *loading_folders(inbox)))
        if not any(file for folder in folders for file in folder.glob("*")):
            jobs |= _forget(instance, name, keep_partition=False)
    return jobs


def _forget(instance: dg.DagsterInstance, publisher_id: str, *, keep_partition: bool) -> set[str]:
    """Clear what Dagster shows of a publisher that has no data. Returns the jobs that must run.

    Automation conditions answer only to materializations, and such a publisher has none.
    """
    had_data = latest_materialization(instance, keys.REGISTRATION, publisher_id)
    if had_data or not keep_partition:
        forget_partition(instance, [keys.URL, *hospital_models.keys], publisher_id)
    if not keep_partition:
        instance.delete_dynamic_partition(str(PUBLISHERS.name), publisher_id)
    return {refresh_overview.name, *([refresh_market.name] if had_data else [])}


def _unreported_messages(instance: dg.DagsterInstance, lake: Lake) -> Iterator[tuple[str, str]]:
    """Each publisher's newest message, unless its run is under way. Reported ones are deleted."""
    for publisher_id, messages in islice(outbox.pending(lake).items(), REPORTS_IN_FLIGHT):
        if run := _latest_run(instance, messages[0]):
            if not _has_ended(run):
                continue
            lake.storage.delete([messages.pop(0)])
        if messages:
            lake.storage.delete(messages[:-1])
            yield publisher_id, messages[-1]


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
