"""Everything that portals and marts add to a Dagster project."""

from pathlib import Path

import dagster as dg

from catalog_layout.defs.replay import Subject
from openarg_assets.defs import assets, automation, portal_state
from openarg_assets.defs.cleanup import cleanup_definitions
from openarg_assets.defs.keys import PORTALS
from openarg_assets.defs.marts import mart_definitions, mart_subject
from openarg_assets.defs.overview import portal_overview


def definitions(marts_folder: Path) -> dg.Definitions:
    """They need the resources `raw_layer` and `lake`."""
    portals = dg.Definitions(
        assets=[assets.catalogue, assets.raw_tables, assets.heavy_tables, portal_overview],
        asset_checks=[assets.portal_checks],
        jobs=automation.JOBS,
        schedules=[automation.harvest_portals_daily],
        sensors=[automation.portal_backlog],
    )
    return dg.Definitions.merge(
        portals, mart_definitions(marts_folder), cleanup_definitions(marts_folder)
    )


def subjects(marts_folder: Path) -> list[Subject]:
    """The stored state to replay. Portals come first, since marts are built on them."""
    portals = Subject(
        "portals",
        portal_state.revisions,
        portal_state.stored_state,
        PORTALS,
        summaries=[automation.overview_job],
    )
    return [portals, mart_subject(marts_folder)]
