"""Asking what Dagster has recorded of runs and events, and deleting a partition's events.

Dagster's own API cannot delete those, so that is SQL.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable as CHECKS
from dagster._core.storage.event_log.schema import AssetEventTagsTable as EVENT_TAGS
from dagster._core.storage.event_log.schema import AssetKeyTable as ASSETS
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable as EVENTS

DATA_VERSION_TAG = "dagster/data_version"
FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def runs_under_way(
    instance: dg.DagsterInstance, job_name: str | None = None, tags: Mapping[str, str] | None = None
) -> list[dg.DagsterRun]:
    statuses = [status for status in dg.DagsterRunStatus if status not in FINISHED]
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
