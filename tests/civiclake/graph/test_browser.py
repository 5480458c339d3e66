"""The real UI and daemon, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.hospital_lakehouse.defs.samples import NEWER, ONE_BAD_RATE, OTHER, drop

pytestmark = pytest.mark.exhaustive

NOT_A_NUMBER = "**see** [us](page)"


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def see_runs(page, publisher, status, count=1):
    page.goto(f"/runs?q[0]=tag:dagster/partition={publisher}")
    if not page.get_by_label("Show runs within backfills").is_checked():
        page.get_by_text("Show runs within backfills").click()
    expect(page.get_by_text(status, exact=True)).to_have_count(count)


def open_check(page, asset, publisher):
    """The asset's first check, on one partition."""
    page.goto(f"/assets/hospital/{asset}?view=checks")
    see(page, "Execution history")
    page.get_by_role("tab", name="Partitions").last.click()
    see(page, "Select a partition")
    page.locator("span", has_text=re.compile(f"^{publisher}$")).last.click(force=True)


def test_a_day_in_the_ui(page, home, cli):
    inbox = home.inbox / "hospital"
    drop(inbox, "alder/prices.json", NEWER)
    bad = ONE_BAD_RATE.read_bytes().replace(b"-1310", NOT_A_NUMBER.encode())
    drop(inbox, "dogwood/prices.csv", bad)
    cli("hospital", "ingest", OTHER, "--publisher", "cedar")
    see_runs(page, "alder", "Success")
    see_runs(page, "cedar", "Success")
    see_runs(page, "dogwood", "Failure")

    open_check(page, "stg_payer_rate", "alder")
    see(page, "Passed (2)")
    see(page, "contracts hold")
    open_check(page, "source_file", "dogwood")
    see(page, "Failed (1)")
    reason = f'standard_charge_dollar must be a positive number, and is "{NOT_A_NUMBER}"'
    see(page, f"prices.csv, row 8: {reason}")

    page.goto("/assets/hospital/mart_segmented_dollar_rate?view=partitions&partition=alder")
    see(page, "dagster/partition_row_count")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name="Launch 1 run").click()
    see(page, "Launched")
    see_runs(page, "alder", "Success", 2)

    drop(home.path, "civiclake.toml", b"max_rejected = 0.05\n")
    page.goto("/locations/civiclake/jobs/load_hospital_file")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="Confirm").click()  # that nothing was ever downloaded
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name=re.compile("Launch (backfill|3)")).click()
    see(page, re.compile("Created backfill|Launched"))
    see_runs(page, "dogwood", "Success")
    see_runs(page, "cedar", "Success", 2)
    open_check(page, "stg_payer_rate", "dogwood")
    see(page, "were set aside in hospital.rejected_row")
    see(page, "payer_name: Cigna Health and Life")
