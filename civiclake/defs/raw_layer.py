"""Harvesting the portals in a home's civiclake.toml."""

import dagster as dg

from civiclake.home import Home
from openarg_assets.defs.harvest import harvest_definitions
from openarg_assets.defs.resources import RawLayerResource
from openarg_assets.harvest.outcomes import Harvest
from openarg_assets.portals.portal import find_portal


def definitions(home: Home) -> dg.Definitions:
    def current_harvest(portal_id: str) -> Harvest:
        current = home.reopened()
        return current.harvest(*find_portal(portal_id, current.settings.portals))

    return harvest_definitions(
        RawLayerResource(
            postgres_url=home.postgres_url,
            portal_ids=lambda: home.reopened().settings.portals.keys(),
            harvest_of=current_harvest,
        )
    )
