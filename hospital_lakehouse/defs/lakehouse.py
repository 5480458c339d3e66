"""Everything that loading hospital files adds to a Dagster project."""

import dagster as dg

from hospital_lakehouse.defs.assets import hospital_models
from hospital_lakehouse.defs.keys import LOAD_JOB
from hospital_lakehouse.defs.resources import HospitalResource
from hospital_lakehouse.defs.sensors import hospital_inbox, hospital_outside_loads


def lakehouse_definitions(hospitals: HospitalResource) -> dg.Definitions:
    job = dg.define_asset_job(
        LOAD_JOB,
        dg.AssetSelection.assets(hospital_models),
        description="Load a publisher's waiting file, or else verify and rebuild its runs.",
    )
    return dg.Definitions(
        assets=[hospital_models],
        jobs=[job],
        sensors=[hospital_inbox, hospital_outside_loads],
        resources={"hospitals": hospitals},
    )
