"""Everything that hospital files add to a Dagster project."""

import dagster as dg

from catalog_layout.defs.replay import Subject
from hospital_lakehouse.defs import downloads, inbox, loads, market, overview, reference, upkeep
from hospital_lakehouse.defs.keys import PUBLISHERS
from hospital_lakehouse.defs.shown import publisher_revisions, stored_state

PUBLISHER_STATE = Subject(
    "publishers", publisher_revisions, stored_state, PUBLISHERS, [overview.refresh_overview]
)


def definitions(settings_digest: str) -> dg.Definitions:
    """They need the resources `hospitals`, `lake` and `duckdb`."""
    return dg.Definitions(
        assets=[
            downloads.publisher_url,
            inbox.inbox_folder,
            *(asset.definition() for asset in reference.ASSETS.values()),
            loads.hospital_models,
            overview.hospital_overview,
            *market.market_assets(settings_digest),
        ],
        asset_checks=[
            downloads.download_succeeded,
            inbox.no_stray_files,
            *(asset.checks() for asset in reference.ASSETS.values()),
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
        sensors=[
            inbox.hospital_inbox,
            market.hospital_market,
        ],
    )
