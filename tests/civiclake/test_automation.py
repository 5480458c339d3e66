"""Every schedule and sensor starts a run that succeeds, on Dagster's own daemon."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from civiclake.definitions import build_definitions
from civiclake.services.instance import open_instance
from civiclake.services.processes import MARK_VARIABLE, dagster_variables, mark_of, stop_dagster
from tests.hospital_lakehouse.defs.samples import NEWER, OLDER, OTHER, drop
from tests.openarg_assets.ckan_portal import CSV, CkanPortal
from tests.ui import eventually

SETTINGS = """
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


def give_each_something_to_do(home, cli, site):
    site.publish("light")
    site.publish("heavy", CSV + b"Centro,1\n" * 500)
    prices = site.serve("/prices.csv", OLDER.read_bytes())
    home.settings_file.write_text(SETTINGS.format(prices=prices, portal=site.url))
    drop(home.inbox, "hospital/dropped/prices.json", NEWER)
    cli("hospital", "ingest", OTHER, "--publisher", "typed")
    cli("raw", "land", drop(home.path, "wells.csv", CSV), "--portal", "hand", "--id", "wells")
    drop(home.marts, "wells.sql", b"SELECT * FROM live_table('hand::wells')")
    pl.DataFrame({"n": [1]}).write_parquet(
        home.path / "files" / PARTITION / "n.parquet", mkdir=True
    )
    drop(home.path, f"files/_finished/{PARTITION}/_SUCCESS", b"")


def soon():
    """A cron for a minute or so from now, and again in case the daemon is slow to start."""
    times = (datetime.now(UTC) + timedelta(seconds=seconds) for seconds in (90, 330))
    return f"{','.join(str(time.minute) for time in times)} * * * *"


@pytest.mark.exhaustive
def test_every_schedule_and_sensor_starts_a_successful_run(home, cli, postgres_url):
    with CkanPortal() as site, open_instance(home) as instance:
        give_each_something_to_do(home, cli, site)
        definitions = build_definitions(home.reopened())
        unseen = {("dagster/schedule_name", each.name) for each in definitions.schedules}
        unseen |= {("dagster/sensor_name", each.name) for each in definitions.sensors}
        print(*sorted(name for _, name in unseen))

        def all_have_succeeded():
            for run in instance.get_runs():
                assert not run.is_failure, f"{run.job_name} failed"
                if run.status is dg.DagsterRunStatus.SUCCESS:
                    unseen.difference_update(run.tags.items())
            return not unseen

        variables = {"HURRIED_CRON": soon(), MARK_VARIABLE: mark_of(home)}
        command = [Path(sys.executable).with_name("dagster-daemon"), "run", "--log-level", "error"]
        command += ["--python-file", Path(__file__).with_name("hurried_definitions.py")]
        with subprocess.Popen(command, env=os.environ | dagster_variables(home) | variables):
            try:
                eventually(all_have_succeeded, seconds=600)
            finally:
                print("No successful run from:", unseen)
                stop_dagster(home)
