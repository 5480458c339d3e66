"""The checks of `openarg_assets.health.checks`, as asset checks on each portal's partition."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from catalog_layout.defs.metadata import table_of, without_links
from openarg_assets.defs.keys import HEAVY_TABLES, PORTALS, RAW_TABLES
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.health.checks import CHECKS, Offence, check_portal_tables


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


def log_checks(context: dg.AssetExecutionContext, raw_layer: RawLayerResource) -> None:
    """Evaluate the checks from another step than their own."""
    portal = context.partition_key
    for verdict in _verdicts(raw_layer, portal):
        context.log_event(dg.AssetCheckEvaluation(**verdict, partition=portal))


def _verdicts(raw_layer: RawLayerResource, portal: str) -> list[dict[str, Any]]:
    with raw_layer.connect() as db:
        found = check_portal_tables(db, portal)
    return [
        {
            "asset_key": RAW_TABLES,
            "check_name": check.name,
            "passed": not offences,
            "severity": dg.AssetCheckSeverity("WARN" if check.is_warning else "ERROR"),
            "description": without_links(": ".join(offences[0])) if offences else None,
            "metadata": {"count": len(offences), "resources": table_of(Offence._fields, offences)},
        }
        for check, offences in found.items()
    ]
