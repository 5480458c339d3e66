"""A home's settings as the plain object that a harvest takes."""

from civiclake.home import Home
from openarg_assets.harvest.outcomes import Harvest
from openarg_assets.portals.portal import Portal


def harvest_of(home: Home, portal_id: str, portal: Portal) -> Harvest:
    return Harvest(
        portal_id,
        portal,
        home.postgres_url(),
        home.scratch,
        home.settings.size_caps,
        home.settings.use_raw_layer,
    )
