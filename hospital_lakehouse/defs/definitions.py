"""Everything that hospital files add to a Dagster project."""

import dagster as dg

from hospital_lakehouse.defs import downloads, loads, market, reference, sensors, upkeep


def definitions(plan_rules_digest: str) -> dg.Definitions:
    """They need the resources `hospitals`, `lake` and `duckdb`."""
    return dg.Definitions(
        assets=[
            downloads.publisher_url,
            sensors.inbox_folder,
            *(asset.definition() for asset in reference.ASSETS.values()),
            loads.hospital_models,
            upkeep.hospital_overview,
            market.market_marts(plan_rules_digest),
        ],
        asset_checks=[
            downloads.download_succeeded,
            sensors.no_stray_files,
            upkeep.no_hospital_has_a_problem,
            *(asset.checks() for asset in reference.ASSETS.values()),
            *market.CHECKS,
        ],
        jobs=[
            downloads.fetch_hospital_files,
            loads.load_job,
            upkeep.refresh_overview,
            market.refresh_market,
            upkeep.remove_replaced_hospital_runs,
        ],
        schedules=[downloads.fetch_hospital_files_daily, upkeep.daily_removal],
        sensors=[
            sensors.hospital_inbox,
            sensors.hospital_outside_loads,
            market.hospital_market,
        ],
    )
