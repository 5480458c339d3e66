"""Asking what Dagster has recorded of runs and events, and making the events that it lacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import dagster as dg

DATA_VERSION_TAG = "dagster/data_version"
PARTITION_TAG = "dagster/partition"
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def runs_under_way(
    instance: dg.DagsterInstance,
    job_name: str | None = None,
    tags: Mapping[str, str | Sequence[str]] | None = None,
) -> list[dg.DagsterRun]:
    statuses = [status for status in dg.DagsterRunStatus if status not in FINISHED]
    return list(instance.get_runs(dg.RunsFilter(job_name=job_name, tags=tags, statuses=statuses)))


def add_partitions(
    instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, names: Iterable[str]
) -> Sequence[str]:
    """Add those that are missing. Returns the partitions that there were before."""
    known = instance.get_dynamic_partitions(str(partitions.name))
    if new := sorted(set(names) - set(known)):
        instance.add_dynamic_partitions(str(partitions.name), new)
    return known


def last_evaluation(
    instance: dg.DagsterInstance, check: dg.AssetCheckKey
) -> dg.AssetCheckEvaluation | None:
    """Of whichever partition."""
    [summary] = instance.event_log_storage.get_asset_check_summary_records([check]).values()
    record = summary.last_completed_check_execution_record
    return record.evaluation if record else None


def failing_partitions(instance: dg.DagsterInstance, check: dg.AssetCheckKey) -> set[str]:
    latest = instance.event_log_storage.get_asset_check_partition_info([check])
    return {
        each.partition_key
        for each in latest
        if each.partition_key and each.is_current and each.latest_execution_status.name == "FAILED"
    }


def latest_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None = None
) -> dg.EventLogRecord | None:
    chosen = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(chosen, limit=1).records), None)


def unreported(
    instance: dg.DagsterInstance, result: dg.MaterializeResult, partition: str | None = None
) -> Iterator[dg.AssetMaterialization]:
    """An event for an asset that the run did not select, unless its version and tags are known."""
    assert result.asset_key and result.data_version
    tags = {**(result.tags or {}), DATA_VERSION_TAG: result.data_version.value}
    latest = latest_materialization(instance, result.asset_key, partition)
    shown = latest and latest.asset_materialization
    if not (shown and tags.items() <= (shown.tags or {}).items()):
        yield dg.AssetMaterialization(
            result.asset_key, metadata=result.metadata, partition=partition, tags=tags
        )


def with_provenance(
    instance: dg.DagsterInstance, event: dg.AssetMaterialization, spec: dg.AssetSpec
) -> dg.AssetMaterialization:
    """With the tags that a run would add. Without them, the UI calls the asset "Unsynced"."""
    tags = {
        "dagster/code_version": spec.code_version or "replayed",
        **input_versions(instance, spec, event.partition),
        **(event.tags or {}),
    }
    return dg.AssetMaterialization(
        event.asset_key, metadata=event.metadata, partition=event.partition, tags=tags
    )


def input_versions(
    instance: dg.DagsterInstance, spec: dg.AssetSpec, partition: str | None
) -> dict[str, str]:
    """Tags which say that the asset was made from its inputs' latest materializations."""
    tags = {}
    for dependency in spec.deps:
        key, name = dependency.asset_key, dependency.asset_key.to_user_string()
        latest = latest_materialization(instance, key, partition)
        tags[f"dagster/input_data_version/{name}"] = data_version_of(latest) or "INITIAL"
        tags[f"dagster/input_event_pointer/{name}"] = str(latest.storage_id) if latest else "NULL"
    return tags


def data_version_of(record: dg.EventLogRecord | None) -> str | None:
    event = record.asset_materialization if record else None
    return (event.tags or {}).get(DATA_VERSION_TAG) if event else None
