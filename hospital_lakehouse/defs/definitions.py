"""Everything that hospital files add to a Dagster project."""

import dagster as dg

from hospital_lakehouse.defs import assets, fetching, market, sensors, upkeep


def definitions() -> dg.Definitions:
    """They need the resource `hospitals`."""
    return dg.Definitions(
        assets=[fetching.ask_publisher, assets.hospital_models, market.market],
        jobs=[
            assets.load_job,
            fetching.fetch_hospital_files,
            market.refresh_market,
            upkeep.remove_replaced_hospital_runs,
        ],
        schedules=[fetching.fetch_hospital_files_daily, upkeep.daily_removal],
        sensors=[sensors.hospital_inbox, sensors.hospital_outside_loads, market.hospital_market],
    )
