"""Registering the partitions that other tools announce, without looking through the lake."""

import hashlib
from collections.abc import Sequence

import dagster as dg

from catalog_layout.commits.adoption import NOTICES_FOLDER, adopt_noticed
from catalog_layout.defs.resources import LakeResource
from catalog_layout.defs.tables import asset_key
from catalog_layout.errors import CatalogError
from catalog_layout.schema.tables import Table


def finished_partitions_sensor(tables: Sequence[Table]) -> dg.SensorDefinition:
    folders = tuple(f"{NOTICES_FOLDER}/{table.location}/" for table in tables)

    @dg.sensor(
        job=_registration_job(tables),
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def finished_partitions(lake: dg.ResourceParam[LakeResource]) -> dg.RunRequest | dg.SkipReason:
        """Watches `_finished/`, where a tool says that it has written a partition."""
        with lake.open() as opened:
            notices = [n for n in opened.storage.list(NOTICES_FOLDER) if n.key.startswith(folders)]
        if not notices:
            return dg.SkipReason("No partition of a declared table is announced.")
        return dg.RunRequest(hashlib.sha256(repr(sorted(notices)).encode()).hexdigest()[:32])

    return finished_partitions


def _registration_job(tables: Sequence[Table]) -> dg.JobDefinition:
    # An op, and not the tables' assets, whose checks would read each table's whole folder.
    @dg.op
    def adopt_announced(
        context: dg.OpExecutionContext, lake: dg.ResourceParam[LakeResource]
    ) -> None:
        refusals = []
        with lake.open() as opened:
            for outcome in (each for table in tables for each in adopt_noticed(opened, table)):
                if isinstance(outcome, CatalogError):
                    refusals.append(str(outcome))
                else:
                    key = asset_key(outcome.partition.table)
                    context.log_event(dg.AssetMaterialization(key, description=str(outcome)))
        if refusals:
            raise dg.Failure("\n".join(refusals), allow_retries=False)

    @dg.job
    def register_finished_partitions() -> None:
        adopt_announced()

    return register_finished_partitions
