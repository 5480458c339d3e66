"""The hospital lakehouse, on this home's lake and inbox."""

import dagster as dg

from civiclake.home import Home
from hospital_lakehouse.defs.lakehouse import lakehouse_definitions
from hospital_lakehouse.defs.resources import HospitalResource


def definitions(home: Home) -> dg.Definitions:
    return lakehouse_definitions(
        HospitalResource(
            open_lake=home.lake,
            inbox=home.inbox / "hospital",
            load_options=lambda publisher_id: home.reopened().settings.load_options(publisher_id),
        )
    )
