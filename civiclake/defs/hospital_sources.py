"""Downloads from this home's publishers, and the removal of replaced runs."""

import dagster as dg

from civiclake.home import Home
from hospital_lakehouse.defs.fetching import fetch_definitions
from hospital_lakehouse.defs.upkeep import upkeep_definitions


def definitions(home: Home) -> dg.Definitions:
    downloads = fetch_definitions(lambda: home.reopened().settings)
    return dg.Definitions.merge(downloads, upkeep_definitions())
