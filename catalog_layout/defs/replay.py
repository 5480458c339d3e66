"""The one sensor that shows stored state in Dagster, whichever command or run has changed it.

Commands know nothing of Dagster. Each pipeline gives a cheap revision of each of its things, such
as publishers or marts. The sensor finds those that differ from what it last had reported, and one
run reports them all. It takes a run, since Dagster stores only one runless result for a partition.
"""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, NoReturn

import dagster as dg
import msgspec

from catalog_layout.defs.checks import FailingPartitions, Verdict, evaluations
from catalog_layout.defs.history import (
    PARTITION_TAG,
    add_partitions,
    latest_materialization,
    runs_under_way,
    unreported,
    with_provenance,
)
from catalog_layout.defs.metadata import Metadata

SENSOR, JOB = "replay_changes", "report_changes"
THINGS_PER_RUN = 250
# Begins a run's tags for the things that changed, or got another run, while it reported them.
AGAIN_TAG = "civiclake/report_again"
RETRY_AFTER = LONGEST_SUMMARY_WAIT = timedelta(minutes=10)

Resources = Any
"""The project's resources as attributes, such as `resources.lake`."""


class StoredState(msgspec.Struct, frozen=True):
    """What Dagster should show of one thing."""

    assets: Sequence[dg.MaterializeResult] = ()
    """Upstream first. One is skipped if Dagster already has its data version."""
    verdicts: Mapping[dg.AssetCheckKey, Verdict] = {}
    """Of all the checks of those assets, since a materialization clears its asset's checks."""
    emptied: Collection[dg.AssetKey] = ()
    """Assets that hold no data now. Dagster cannot forget a partition, so they get zero rows."""


class Subject(msgspec.Struct, frozen=True):
    """One kind of thing whose stored state Dagster shows."""

    name: str
    revisions: Callable[[Resources], Mapping[str, str]]
    """For each thing's name, a text that changes whenever its state does. Read on every tick."""
    state: Callable[[Resources, str], StoredState]
    partitions: dg.DynamicPartitionsDefinition | None = None
    """If given, the names are its keys, and the sensor adds and deletes them."""
    summaries: Sequence[Any] = ()
    """Jobs to launch once changes have paused, and once a day for what changes with time."""


def fail_with(
    context: dg.OpExecutionContext | dg.AssetExecutionContext,
    message: str,
    verdicts: Mapping[dg.AssetCheckKey, Verdict],
) -> NoReturn:
    """End a step as failed, with its checks evaluated, though the run will not reach them.

    The step must not have materialized anything, or Dagster would count its partition as a success.
    """
    partition = context.partition_key if context.has_partition_key else None
    for evaluation in evaluations(context.instance, verdicts, partition):
        context.log_event(evaluation)  # type: ignore[arg-type]
    raise dg.Failure(message, allow_retries=False)


def replay_definitions(subjects: Sequence[Subject], graph: dg.Definitions) -> dg.Definitions:
    """`graph` has the subjects' assets and resources."""
    resource_keys = set(graph.resources or ())
    specs = {
        spec.key: spec
        for asset in graph.assets or ()
        for spec in (asset.specs if isinstance(asset, dg.AssetsDefinition) else [asset])
        if isinstance(spec, dg.AssetSpec)
    }

    @dg.op(
        config_schema={
            **{each.name: dg.Field([str], default_value=[]) for each in subjects},
            "hashes": dg.Field(str, default_value="", description="What the sensor saw."),
        },
        required_resource_keys=resource_keys,
    )
    def report_state(context: dg.OpExecutionContext) -> None:
        _report_all(context, subjects, specs)

    # Ahead of other runs, so that the UI is not behind for as long as a backfill lasts.
    @dg.job(name=JOB, tags={"dagster/priority": "1"})
    def job() -> None:
        """For the sensor replay_changes: report what is stored. It loads and changes nothing."""
        report_state()

    @dg.sensor(
        name=SENSOR,
        jobs=[job, *(summary for subject in subjects for summary in subject.summaries)],
        required_resource_keys=resource_keys,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Shows what has changed in storage, such as the work of the command line, and "
        "refreshes the overviews. Reset its cursor to have it report everything again.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        return _tick(context, subjects, specs)

    return dg.Definitions(jobs=[job], sensors=[sensor])


class _Progress(msgspec.Struct):
    """A subject's part of the cursor. The sets hold a short hash of a name and its revision."""

    shown: set[str] = set()
    asked: set[str] = set()
    """Those of `shown` that the last run was to report."""
    failed: set[str] = set()
    """Those of `shown` whose run failed. They are asked for again after a while."""
    failed_at: datetime | None = None
    summaries_due_since: datetime | None = None
    summaries_launched_on: date | None = None


def _tick(
    context: dg.SensorEvaluationContext,
    subjects: Sequence[Subject],
    assets: Collection[dg.AssetKey],
) -> dg.SensorResult:
    last_run = next(iter(context.instance.get_runs(dg.RunsFilter(job_name=JOB), limit=1)), None)
    if last_run and not last_run.is_finished:
        return dg.SensorResult(skip_reason="The last changes are still being reported.")
    cursor = msgspec.json.decode(context.cursor or "{}", type=dict[str, _Progress])
    changed, requests, says = {}, [], "Nothing has changed."
    for subject in subjects:
        progress = cursor.setdefault(subject.name, _Progress())
        tags = last_run.tags if last_run and progress.asked else {}
        again = [name for tag, name in tags.items() if tag.startswith(AGAIN_TAG)]
        _note_outcome(progress, has_succeeded=bool(last_run and last_run.is_success))
        try:
            changed[subject.name] = _changed_names(context, subject, progress, assets, again)
        except Exception as error:  # One store that is down must not hide the others' changes.
            says = f"Cannot read the {subject.name}: {error}"
            context.log.exception(says)
        else:
            requests += _due_summaries(context.instance, subject, progress, changed[subject.name])
    if any(changed.values()):
        hashes = " ".join(each for progress in cursor.values() for each in progress.asked)
        config = {"ops": {"report_state": {"config": {**changed, "hashes": hashes}}}}
        requests.append(dg.RunRequest(job_name=JOB, run_config=config))
    encoded = msgspec.json.encode(cursor, order="deterministic").decode()
    return dg.SensorResult(requests, None if requests else says, encoded)


def _note_outcome(progress: _Progress, *, has_succeeded: bool) -> None:
    now = datetime.now(UTC)
    if progress.asked and not has_succeeded:
        progress.failed |= progress.asked
        progress.failed_at = progress.failed_at or now
    progress.asked = set()
    if progress.failed_at and now - progress.failed_at >= RETRY_AFTER:
        progress.shown -= progress.failed
        progress.failed, progress.failed_at = set(), None


def _changed_names(
    context: dg.SensorEvaluationContext,
    subject: Subject,
    progress: _Progress,
    assets: Collection[dg.AssetKey],
    again: list[str],
) -> list[str]:
    """Those to report now, with the partitions whose thing is gone. Notes them as asked for."""
    hashes = _hashes(subject, context.resources, assets)
    progress.shown -= {hashes[name] for name in again if name in hashes}
    if progress.shown == set(hashes.values()):
        return []
    due = [name for name, each in hashes.items() if each not in progress.shown]
    names = due[:THINGS_PER_RUN]
    gone: list[str] = []
    if subject.partitions:
        partitions = set(add_partitions(context.instance, subject.partitions, hashes))
        gone = sorted(partitions - hashes.keys())
        names = _without_runs(context.instance, (gone + due)[:THINGS_PER_RUN])
    progress.asked = {hashes[name] for name in names if name in hashes}
    # While a deletion waits, the old hashes stay, so that the next tick looks again.
    if set(gone) <= set(names):
        progress.shown &= set(hashes.values())
    progress.shown |= progress.asked
    return names


def _without_runs(instance: dg.DagsterInstance, partitions: list[str]) -> list[str]:
    """A report would hide the check results of a run that was launched before it."""
    runs = runs_under_way(instance, tags={PARTITION_TAG: partitions}) if partitions else []
    busy = {run.tags[PARTITION_TAG] for run in runs}
    return [name for name in partitions if name not in busy]


def _due_summaries(
    instance: dg.DagsterInstance, subject: Subject, progress: _Progress, changed: list[str]
) -> list[dg.RunRequest]:
    now = datetime.now(UTC)
    if changed or progress.summaries_launched_on != now.date():
        progress.summaries_due_since = progress.summaries_due_since or now
    if not (since := progress.summaries_due_since):
        return []
    is_early = changed and now - since < LONGEST_SUMMARY_WAIT
    # A run that is already at work may have missed the change.
    if is_early or any(runs_under_way(instance, job.name) for job in subject.summaries):
        return []
    progress.summaries_due_since, progress.summaries_launched_on = None, now.date()
    return [dg.RunRequest(job_name=job.name) for job in subject.summaries]


def _hashes(
    subject: Subject, resources: Resources, assets: Collection[dg.AssetKey]
) -> dict[str, str]:
    # A new mart or table can be reported only once the reloaded graph has its asset.
    graph = "" if subject.partitions else _short_hash(sorted(map(str, assets)))
    revisions = subject.revisions(resources)
    return {name: _short_hash([graph, name, text]) for name, text in revisions.items()}


def _short_hash(texts: list[str]) -> str:
    """Eight characters, since Dagster keeps the cursor of every tick."""
    return b64encode(hashlib.blake2b(ascii(texts).encode(), digest_size=6).digest()).decode()


def _report_all(
    context: dg.OpExecutionContext,
    subjects: Sequence[Subject],
    specs: Mapping[dg.AssetKey, dg.AssetSpec],
) -> None:
    instance, asked = context.instance, set(context.op_config["hashes"].split())
    failing, errors, again = FailingPartitions(instance), [], set()
    for subject in subjects:
        if not (names := context.op_config[subject.name]):
            continue
        before = _hashes(subject, context.resources, specs)
        for name in names:
            partitions = subject.partitions
            is_gone = partitions is not None and name not in before
            try:
                state = subject.state(context.resources, name)
                state = _removed(name, state) if is_gone else state
                _report(context, state, name if partitions else None, specs, failing)
            except Exception as error:  # One damaged record must not hide the other changes.
                errors.append(f"Cannot report {name}: {error}")
                context.log.exception(errors[-1])
            if partitions and is_gone:
                instance.delete_dynamic_partition(str(partitions.name), name)
            elif partitions and not _without_runs(instance, [name]):
                again.add(name)
        # If a change since the tick is undone before the next one, the sensor will see none.
        after = _hashes(subject, context.resources, specs)
        again |= {name for name in names if not {before.get(name), after.get(name)} <= asked}
    if again:
        tags = {f"{AGAIN_TAG}_{number}": name for number, name in enumerate(sorted(again))}
        instance.add_run_tags(context.run_id, tags)
    if errors:
        raise dg.Failure("\n".join(errors), allow_retries=False)


def _report(
    context: dg.OpExecutionContext,
    state: StoredState,
    partition: str | None,
    specs: Mapping[dg.AssetKey, dg.AssetSpec],
    failing: FailingPartitions,
) -> None:
    instance = context.instance
    emptied = [key for key in state.emptied if latest_materialization(instance, key, partition)]
    for result in [*state.assets, *map(_empty, emptied)]:
        if result.asset_key in specs:
            for event in unreported(instance, result, partition):
                context.log_event(with_provenance(instance, event, specs[event.asset_key]))
    for check, verdict in failing.noted(state.verdicts, partition).items():
        if check.asset_key in specs:
            verdict.report(context, check, partition)


def _removed(name: str, state: StoredState) -> StoredState:
    """An asset's page goes on showing its last partition's results, so these must not fail."""
    assets = [result.asset_key for result in state.assets if result.asset_key]
    verdicts = dict.fromkeys(state.verdicts, Verdict(True, f"{name} was removed."))
    return StoredState(verdicts=verdicts, emptied=[*assets, *state.emptied])


def _empty(asset: dg.AssetKey) -> dg.MaterializeResult:
    metadata: Metadata = {"dagster/partition_row_count": 0, "state": "No data is stored."}
    return dg.MaterializeResult(
        asset_key=asset, metadata=metadata, data_version=dg.DataVersion("empty")
    )
