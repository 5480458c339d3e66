"""The market mart of this home's hospitals."""

import dagster as dg

from civiclake.home import Home
from hospital_lakehouse.defs.market import market_definitions


def definitions(home: Home) -> dg.Definitions:
    return market_definitions()
