"""The whole graph under `civiclake up`: Dagster's own daemon, queue and backfills."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from civiclake.definitions import build_definitions
from civiclake.services.instance import open_instance
from tests.asset_checks import shown_check
from tests.hospital_lakehouse.defs.samples import NEWER, OLDER, OTHER, drop
from tests.openarg_assets.ckan_portal import CSV, CkanPortal
from tests.ui import eventually

SETTINGS = """
run_history_days = 30
iceberg = true
[hospitals.fetched]
url = "{prices}"
[portals.city]
url = "{portal}"
[size_caps]
heavy = 1000
[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = {{ sample = "string" }}
columns = {{ n = "bigint" }}
"""
PARTITION = "lab/input-clean/counts/sample=a"
BACKFILL = """
mutation ($assets: [AssetKeyInput!]) {
  launchPartitionBackfill(backfillParams: {assetSelection: $assets, allPartitions: true}) {
    ... on LaunchBackfillSuccess { backfillId }
    ... on Error { message }
  }
}
"""


def give_each_something_to_do(home, cli, site):
    site.publish("light")
    site.publish("heavy", CSV + b"Centro,1\n" * 500)
    prices = site.serve("/prices.csv", OLDER.read_bytes())
    home.settings_file.write_text(SETTINGS.format(prices=prices, portal=site.url))
    drop(home.inbox, "hospital/fetched/prices.json", NEWER)
    cli("hospital", "ingest", OTHER, "--publisher", "typed")
    cli("raw", "land", drop(home.path, "wells.csv", CSV), "--portal", "hand", "--id", "wells")
    drop(home.marts, "wells.sql", b"SELECT * FROM live_table('hand::wells')")
    pl.DataFrame({"n": [1]}).write_parquet(
        home.path / "files" / PARTITION / "n.parquet", mkdir=True
    )
    drop(home.path, f"files/_finished/{PARTITION}/_SUCCESS", b"")


def hurried():
    """Every schedule is due within two minutes, and again in case the daemon is slow to start."""
    times = (datetime.now(UTC) + timedelta(seconds=seconds) for seconds in (90, 570))
    cron = f"{','.join(str(time.minute) for time in times)} * * * *"
    return {"HURRIED_CRON": cron, "PYTHONPATH": str(Path(__file__).parents[1] / "daemon/hurried")}


@pytest.mark.exhaustive
def test_every_schedule_and_sensor_starts_a_run_and_a_backfill_of_all_ends_green(
    home, cli, postgres_url, up
):
    with CkanPortal() as site, open_instance(home) as instance:
        give_each_something_to_do(home, cli, site)
        definitions = build_definitions(home.reopened())
        graph = definitions.resolve_asset_graph()
        unseen = {("dagster/schedule_name", each.name) for each in definitions.schedules}
        unseen |= {("dagster/sensor_name", each.name) for each in definitions.sensors}

        def runs_have_succeeded():
            runs = instance.get_runs()
            assert not [run.job_name for run in runs if run.is_failure]
            unseen.difference_update(
                tag for run in runs if run.is_success for tag in run.tags.items()
            )
            return not unseen and all(run.is_success for run in runs)

        with up(**hurried()) as running:
            try:
                eventually(runs_have_succeeded, seconds=900)
            finally:
                print("No successful run from:", unseen)
            assets = [{"path": key.path} for key in graph.materializable_asset_keys]
            [launched] = running.graphql(BACKFILL, assets=assets).values()
            assert "backfillId" in launched, launched

            def status():
                return instance.get_backfill(launched["backfillId"]).status.name

            eventually(lambda: status() != "REQUESTED" and runs_have_succeeded(), seconds=900)
            assert status() == "COMPLETED_SUCCESS"

        for key in graph.asset_check_keys:
            partitions = graph.get(key).partitions_def
            for name in instance.get_dynamic_partitions(partitions.name) if partitions else [None]:
                check = shown_check(instance, key.asset_key.to_user_string(), key.name, name)
                assert check, (key, name)
                assert check.passed or check.severity.value == "WARN", check
