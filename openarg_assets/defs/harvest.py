"""Everything that harvesting adds to a Dagster project."""

import dagster as dg

from openarg_assets.defs import assets, automation
from openarg_assets.defs.checks import portal_checks
from openarg_assets.defs.resources import RawLayerResource


def harvest_definitions(raw_layer: RawLayerResource) -> dg.Definitions:
    return dg.Definitions(
        assets=[assets.catalogue, assets.raw_tables, assets.heavy_tables],
        asset_checks=[portal_checks],
        jobs=[automation.harvest_job, automation.batch_job, automation.heavy_job],
        schedules=[automation.harvest_portals_daily],
        sensors=[automation.portal_backlog],
        resources={"raw_layer": raw_layer},
    )
