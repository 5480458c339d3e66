"""Everything that portals and marts add to a Dagster project."""

from pathlib import Path

import dagster as dg

from openarg_assets.defs import assets, automation
from openarg_assets.defs.checks import portal_checks
from openarg_assets.defs.cleanup import cleanup_definitions
from openarg_assets.defs.marts import mart_definitions


def definitions(marts_folder: Path) -> dg.Definitions:
    """They need the resources `raw_layer` and `lake`."""
    portals = dg.Definitions(
        assets=[assets.catalogue, assets.raw_tables, assets.heavy_tables, assets.portal_overview],
        asset_checks=[portal_checks],
        jobs=automation.JOBS,
        schedules=[automation.harvest_portals_daily],
        sensors=[automation.portal_backlog],
    )
    return dg.Definitions.merge(
        portals, mart_definitions(marts_folder), cleanup_definitions(marts_folder)
    )
