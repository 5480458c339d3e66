"""The declared tables, the catalog as a whole, and warehouse.duckdb."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from catalog_layout.commits.check import check
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.history import last_evaluation
from catalog_layout.defs.iceberg import OpenMirror, iceberg_definitions
from catalog_layout.defs.resources import WRITES_TO_LAKE, LakeResource
from catalog_layout.defs.tables import table_definitions, verdict_on
from catalog_layout.query.warehouse import export_warehouse
from catalog_layout.schema.tables import Table

GROUP = "catalog"
WAREHOUSE = dg.AssetKey([GROUP, "warehouse"])
CATALOG_CHECK = dg.AssetCheckKey(WAREHOUSE, "catalog_check")


def definitions(
    tables: Sequence[Table],
    warehouse: Path,
    pipelines: dg.Definitions,
    open_mirror: OpenMirror | None = None,
) -> dg.Definitions:
    """They need the resource `lake`. The warehouse depends on the `pipelines`' lake writers.

    With `open_mirror`, so does the Iceberg mirror.
    """
    declared = table_definitions(tables)
    writers = [
        spec.key
        for asset in [*(pipelines.assets or ()), *(declared.assets or ())]
        if isinstance(asset, dg.AssetsDefinition)
        for spec in asset.specs
        if WRITES_TO_LAKE.items() <= spec.tags.items()
    ]
    export = dg.define_asset_job(
        "export_warehouse",
        dg.AssetSelection.assets(WAREHOUSE).without_checks(),
        description="Write warehouse.duckdb, so that outside clients see the latest partitions.",
    )
    check_all = dg.define_asset_job(
        "check_catalog",
        dg.AssetSelection.checks(CATALOG_CHECK, *(declared.asset_checks or ())),
        description="Compare the catalog with the declarations and with every file.",
    )
    whole = dg.Definitions(
        assets=[_warehouse_asset(warehouse, writers)],
        schedules=[_schedule(export, "20 * * * *"), _schedule(check_all, "40 5 * * *")],
    )
    mirror = iceberg_definitions(open_mirror, writers) if open_mirror else dg.Definitions()
    return dg.Definitions.merge(declared, whole, mirror)


def _warehouse_asset(path: Path, upstream: Sequence[dg.AssetKey]) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        WAREHOUSE,
        description="One view per table of the lake, in warehouse.duckdb, for DuckDB's clients.",
        deps=upstream,
        group_name=GROUP,
        kinds={"gold", "duckdb"},
        freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=3)),
        skippable=True,
    )
    check_spec = dg.AssetCheckSpec(
        CATALOG_CHECK.name,
        asset=WAREHOUSE,
        description="In the whole lake, no file lacks a partition, no partition lacks a file, no "
        "schema has drifted and no table is orphaned.",
    )

    @dg.multi_asset(specs=[spec], check_specs=[check_spec], can_subset=True)
    def warehouse(
        context: dg.AssetExecutionContext, lake: LakeResource
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
        with lake.open() as opened:
            if context.selected_asset_keys:
                views = export_warehouse(opened, lake.additions(), path)
                yield dg.MaterializeResult(asset_key=WAREHOUSE, metadata={"views": len(views)})
            if context.selected_asset_check_keys:
                verdict = verdict_on(check(opened, lake.commit_logs(opened)))
                verdict.metadata["checked_at"] = dg.MetadataValue.timestamp(datetime.now(UTC))
                yield verdict.result(CATALOG_CHECK)
            elif last := _last_verdict(context.instance):
                # A materialization clears the check, which reads too much to run every hour.
                yield last.evaluation(context.instance, CATALOG_CHECK)

    return warehouse


def _last_verdict(instance: dg.DagsterInstance) -> Verdict | None:
    if not (last := last_evaluation(instance, CATALOG_CHECK)):
        return None
    return Verdict(last.passed, last.description or "", dict(last.metadata), last.severity)


def _schedule(job: Any, cron: str) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        job=job,
        cron_schedule=cron,
        description=job.description,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
