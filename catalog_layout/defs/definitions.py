"""The declared tables, the catalog as a whole, and warehouse.duckdb."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from catalog_layout.commits.check import check
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.defs.sensors import finished_partitions_sensor
from catalog_layout.defs.tables import asset_key, check_result, table_asset, table_checks
from catalog_layout.query.warehouse import export_warehouse
from catalog_layout.schema.tables import Table

GROUP = "catalog"
WAREHOUSE = dg.AssetKey([GROUP, "warehouse"])


def definitions(
    tables: Sequence[Table], warehouse: Path, pipelines: dg.Definitions
) -> dg.Definitions:
    """They need the resource `lake`. The warehouse depends on the `pipelines`' lake writers."""
    writers = [
        spec.key
        for asset in pipelines.assets or ()
        if isinstance(asset, dg.AssetsDefinition)
        for spec in asset.specs
        if WRITES_TO_LAKE.items() <= spec.tags.items()
    ]
    only_warehouse = dg.AssetSelection.assets(WAREHOUSE)
    return dg.Definitions(
        assets=[
            *map(table_asset, tables),
            _warehouse_asset(warehouse, [*writers, *map(asset_key, tables)]),
        ],
        asset_checks=[*map(table_checks, tables), catalog_check],
        schedules=[
            _schedule("export_warehouse", "20 * * * *", only_warehouse.without_checks()),
            _schedule("check_catalog", "40 5 * * *", dg.AssetSelection.checks(catalog_check)),
        ],
        sensors=[finished_partitions_sensor(tables)] if tables else [],
    )


@dg.asset_check(asset=WAREHOUSE)
def catalog_check(lake: dg.ResourceParam[LakeResource]) -> dg.AssetCheckResult:
    """No files without a partition, partitions without files, schema drift or orphaned tables."""
    with lake.open() as opened:
        return check_result(check(opened, lake.ledgers(opened)), "catalog_check")


def _warehouse_asset(path: Path, upstream: Sequence[dg.AssetKey]) -> dg.AssetsDefinition:
    @dg.asset(key=WAREHOUSE, deps=upstream, group_name=GROUP, kinds={"duckdb"})
    def warehouse(lake: dg.ResourceParam[LakeResource]) -> dg.MaterializeResult:
        """One view per table of the lake, in warehouse.duckdb, for outside DuckDB clients."""
        with lake.open() as opened:
            views = export_warehouse(opened, lake.additions(), path)
        return dg.MaterializeResult(metadata={"views": len(views)})

    return warehouse


def _schedule(name: str, cron: str, selection: dg.AssetSelection) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        job=dg.define_asset_job(name, selection),
        cron_schedule=cron,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
