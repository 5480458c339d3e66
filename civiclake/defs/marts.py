"""The marts in a home's marts/ folder, and the clean-up that spares their sources."""

import dagster as dg

from civiclake.home import Home
from openarg_assets.defs.cleanup import cleanup_definitions
from openarg_assets.defs.marts import mart_definitions


def definitions(home: Home) -> dg.Definitions:
    return dg.Definitions.merge(
        mart_definitions(home.marts),
        cleanup_definitions(home.marts, lambda: home.reopened().settings.cleanup),
    )
