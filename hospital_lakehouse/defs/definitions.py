"""Everything that hospital files add to a Dagster project."""

import dagster as dg

from hospital_lakehouse.defs import downloads, loads, market, overview, sensors, upkeep


def definitions(plan_rules_digest: str = "") -> dg.Definitions:
    """They need the resources `hospitals`, `lake` and `duckdb`."""
    return dg.Definitions(
        assets=[
            downloads.publisher_url,
            sensors.inbox_folder,
            loads.hospital_models,
            overview.hospital_overview,
            market.market_marts(plan_rules_digest),
        ],
        asset_checks=[
            downloads.download_succeeded,
            sensors.no_stray_files,
            overview.no_hospital_has_a_problem,
            *market.CHECKS,
        ],
        jobs=[
            downloads.fetch_hospital_files,
            loads.load_job,
            overview.refresh_overview,
            market.refresh_market,
            upkeep.remove_replaced_hospital_runs,
        ],
        schedules=[downloads.fetch_hospital_files_daily, upkeep.daily_removal],
        sensors=[sensors.hospital_inbox, sensors.hospital_outside_loads, market.hospital_market],
    )
