"""The Iceberg mirror, which follows the assets that write to the lake."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import dagster as dg

from catalog_layout.defs.automation import When, follows_its_inputs
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.metadata import listing
from catalog_layout.defs.replay import fail_with
from catalog_layout.defs.resources import LakeResource
from catalog_layout.errors import counted
from catalog_layout.lake import Lake

if TYPE_CHECKING:
    from catalog_layout.iceberg.mirror import Mirror

OpenMirror = Callable[[Lake], AbstractContextManager["Mirror"]]

ICEBERG = dg.AssetKey(["catalog", "iceberg"])
AGREES = dg.AssetCheckKey(ICEBERG, "agrees_with_catalog")


def iceberg_definitions(open_mirror: OpenMirror, writers: Sequence[dg.AssetKey]) -> dg.Definitions:
    # Snapshots expire with time, and so do the pins of a mirror that is not refreshed.
    hourly = When.cron_tick_passed("50 * * * *") & ~When.in_progress()

    @dg.asset(
        key=ICEBERG,
        deps=writers,
        group_name=ICEBERG.path[0],
        kinds={"gold", "iceberg"},
        automation_condition=follows_its_inputs() | hourly,
    )
    def iceberg(context: dg.AssetExecutionContext, lake: LakeResource) -> dg.MaterializeResult:
        """One Iceberg table per table of the lake, over the same files, for other engines."""
        with lake.open() as opened, open_mirror(opened) as mirror:
            outcomes = mirror.refresh()
        if problems := [f"{each.table}: {each.problem}" for each in outcomes if each.problem]:
            says = f"{counted(len(problems), 'table')} could not be refreshed. {problems[0]}."
            fail_with(context, "\n".join(problems), {AGREES: Verdict(False, says)})
        changed = [
            {"table": each.table, "status": each.status, "rows": each.rows}
            for each in outcomes
            if each.status != "unchanged"
        ]
        shown = listing("changed", changed, see="civiclake catalog iceberg")
        return dg.MaterializeResult(metadata={"tables": len(outcomes), **shown})

    @dg.asset_check(
        asset=ICEBERG,
        name=AGREES.name,
        description="Each Iceberg table has the columns and the files that the catalog shows.",
    )
    def agrees_with_catalog(lake: LakeResource) -> dg.AssetCheckResult:
        with lake.open() as opened, open_mirror(opened) as mirror:
            differences = [each._asdict() for each in mirror.check()]
        count = len({each["table"] for each in differences})
        description = f"Tables that differ: {count:,}." if count else "Every table agrees."
        shown = listing("differences", differences, see="civiclake catalog iceberg --check")
        return Verdict(not differences, description, shown).result(AGREES)

    sensor = dg.AutomationConditionSensorDefinition(
        "iceberg_mirror",
        target=dg.AssetSelection.assets(ICEBERG),
        minimum_interval_seconds=30,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Refreshes the Iceberg tables once the loads have paused, and every hour.",
    )
    return dg.Definitions(assets=[iceberg], asset_checks=[agrees_with_catalog], sensors=[sensor])
