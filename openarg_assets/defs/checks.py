"""The checks of `openarg_assets.checks`, as asset checks on each portal's partition."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from openarg_assets.checks import CHECKS, Offence, check_portal_tables
from openarg_assets.defs.assets import HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.metadata import table_of
from openarg_assets.defs.resources import RawLayerResource


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(
            check.name,
            asset=RAW_TABLES,
            description=check.description,
            additional_deps=[HEAVY_TABLES],
            partitions_def=PORTALS,
        )
        for check in CHECKS
    ],
    can_subset=True,
)
def portal_checks(
    context: dg.AssetCheckExecutionContext, raw_layer: dg.ResourceParam[RawLayerResource]
) -> Iterator[dg.AssetCheckResult]:
    selected = {key.name for key in context.selected_asset_check_keys}
    for verdict in _verdicts(raw_layer, context.partition_key):
        if verdict["check_name"] in selected:
            yield dg.AssetCheckResult(**verdict)


@dg.failure_hook(required_resource_keys={"raw_layer"})
def check_despite_failure(context: dg.HookContext) -> None:
    """A portal that is down never gets as far as its checks, and would look fresh for ever."""
    run = context.instance.get_run_by_id(context.run_id)
    if run and (portal := run.tags.get("dagster/partition")):
        for verdict in _verdicts(context.resources.raw_layer, portal):
            evaluation = dg.AssetCheckEvaluation(**verdict, partition=portal)
            context.instance.report_runless_asset_event(evaluation)


def _verdicts(raw_layer: RawLayerResource, portal: str) -> list[dict[str, Any]]:
    with raw_layer.connect() as db:
        found = check_portal_tables(db, portal)
    return [
        {
            "asset_key": RAW_TABLES,
            "check_name": check.name,
            "passed": not offences,
            "severity": dg.AssetCheckSeverity("WARN" if check.is_warning else "ERROR"),
            "description": ": ".join(offences[0]) if offences else None,
            "metadata": {"count": len(offences), "resources": table_of(Offence._fields, offences)},
        }
        for check, offences in found.items()
    ]
