"""What Dagster has recorded: asking about its runs and events, and deleting some of them.

Dagster's own API deletes neither a partition's events nor a run's check results, so that is SQL.
"""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable as CHECKS
from dagster._core.storage.event_log.schema import AssetEventTagsTable as EVENT_TAGS
from dagster._core.storage.event_log.schema import AssetKeyTable as ASSETS
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as EVENTS

DATA_VERSION_TAG = "dagster/data_version"
RUNS_AT_ONCE = 500
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def runs_under_way(
    instance: dg.DagsterInstance, job_name: str | None = None, tags: Mapping[str, str] | None = None
) -> list[dg.DagsterRun]:
    statuses = [status for status in dg.DagsterRunStatus if status not in _FINISHED]
    return list(instance.get_runs(dg.RunsFilter(job_name=job_name, tags=tags, statuses=statuses)))


def latest_materialization(
    instance: dg.DagsterInstance, asset: dg.AssetKey, partition: str | None = None
) -> dg.EventLogRecord | None:
    chosen = dg.AssetRecordsFilter(asset, asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(chosen, limit=1).records), None)


def unreported(
    instance: dg.DagsterInstance, result: dg.MaterializeResult, partition: str | None = None
) -> Iterator[dg.AssetMaterialization]:
    """An event for an asset that the run did not select, unless Dagster has that data version."""
    assert result.asset_key and result.data_version
    latest = latest_materialization(instance, result.asset_key, partition)
    event = latest.asset_materialization if latest else None
    tags = {DATA_VERSION_TAG: result.data_version.value}
    if not (event and tags.items() <= (event.tags or {}).items()):
        yield dg.AssetMaterialization(
            result.asset_key, metadata=result.metadata, partition=partition, tags=tags
        )


def forget_partition(
    instance: dg.DagsterInstance, assets: Collection[dg.AssetKey], partition: str
) -> None:
    """Delete its materializations and check results, which would show again if it came back."""
    storage: Any = instance.event_log_storage
    for asset in assets:
        key = asset.to_string()
        own = sa.and_(EVENTS.c.asset_key == key, EVENTS.c.partition == partition)
        with storage.index_connection() as db:
            ids = sa.select(EVENTS.c.id).where(own)
            db.execute(EVENT_TAGS.delete().where(EVENT_TAGS.c.event_id.in_(ids)))
            db.execute(EVENTS.delete().where(own))
            db.execute(
                CHECKS.delete().where(CHECKS.c.asset_key == key, CHECKS.c.partition == partition)
            )
        # The asset's own row holds a copy of its latest materialization, and of the statuses.
        latest = latest_materialization(instance, asset)
        copies = {
            "last_materialization": dg.serialize_value(latest) if latest else None,
            "last_run_id": latest.run_id if latest else None,
            "cached_status_data": None,
        }
        with storage.index_connection() as db:
            db.execute(ASSETS.update().where(ASSETS.c.asset_key == key).values(copies))


def purge_runs(
    instance: dg.DagsterInstance, before: datetime, is_ours: Callable[[dg.DagsterRun], bool]
) -> int:
    """Delete runs that ended before a time, with their check results and their captured output."""
    storage: Any = instance.event_log_storage
    old = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED, updated_before=before))
    needed, purged = _runs_with_latest_state(storage), 0
    unneeded = (run_id for run_id in old if run_id not in needed)
    while some := list(islice(unneeded, RUNS_AT_ONCE)):
        ids = [run.run_id for run in instance.get_runs(dg.RunsFilter(run_ids=some)) if is_ours(run)]
        with storage.index_connection() as db:
            db.execute(CHECKS.delete().where(CHECKS.c.run_id.in_(ids)))
        for run_id in ids:
            shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)
            instance.delete_run(run_id)
        purged += len(ids)
    return purged


def _runs_with_latest_state(storage: Any) -> set[str]:
    """Those that hold some partition's latest materialization, attempt or check result."""
    last_events = (
        sa.select(sa.func.max(EVENTS.c.id))
        .where(EVENTS.c.asset_key.is_not(None))
        .group_by(EVENTS.c.asset_key, EVENTS.c.partition, EVENTS.c.dagster_event_type)
    )
    last_checks = sa.select(sa.func.max(CHECKS.c.id)).group_by(
        CHECKS.c.asset_key, CHECKS.c.check_name, CHECKS.c.partition
    )
    holders = sa.union(
        sa.select(EVENTS.c.run_id).where(EVENTS.c.id.in_(last_events)),
        sa.select(CHECKS.c.run_id).where(CHECKS.c.id.in_(last_checks)),
    )
    with storage.index_connection() as db:
        return set(db.execute(holders).scalars())
