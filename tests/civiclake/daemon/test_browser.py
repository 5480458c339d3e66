"""The real UI and daemon, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.hospital_lakehouse.defs.samples import NEWER, ONE_BAD_RATE, drop

NOT_A_NUMBER = "**see** [us](page)"


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def open_check(page, asset, partition):
    """The asset's first check, on one partition."""
    page.goto(f"assets/{asset}?view=checks")
    see(page, "Execution history")
    page.get_by_role("tab", name="Partitions").last.click()
    see(page, "Select a partition")
    page.locator("span", has_text=re.compile(f"^{partition}$")).last.click(force=True)


@pytest.mark.exhaustive
def test_a_refused_file_is_found_and_loaded_from_the_ui(live, home, cli, open_ui):
    bad = ONE_BAD_RATE.read_bytes().replace(b"-1310", NOT_A_NUMBER.encode())
    file = drop(home.path, "prices.csv", bad)
    cli("hospital", "ingest", file, "--publisher", "dogwood", exit_code=1)
    cli("hospital", "ingest", NEWER, "--publisher", "alder")
    live.check("hospital/overview", "no_hospital_has_a_problem", passed=False)
    live.materialization("hospital/overview", where=lambda event: "dogwood" in str(event.metadata))

    page = open_ui(live.up)
    page.goto(live.up.link)
    see(page, "prices.csv, row 8")
    see(page, "file_accepted")

    open_check(page, "hospital/source_file", "dogwood")
    reason = f'standard_charge_dollar must be a positive number, and is "{NOT_A_NUMBER}"'
    see(page, f"prices.csv, row 8: {reason}")

    cli("hospital", "add", "dogwood", "--max-rejected", "0.05")
    page.goto("assets/hospital/source_file?view=partitions&partition=dogwood")
    page.get_by_role("button", name="Materialize").first.click()
    # Any warning of a missing upstream would stand before this button, or beside it.
    launch = page.get_by_role("button", name="Launch 1 run")
    expect(launch).to_be_enabled()
    expect(page.get_by_text("Upstream data missing")).to_have_count(0)
    launch.click()
    see(page, "Launched")

    live.check("hospital/stg_payer_rate", "contracts", "dogwood", says="were set aside")
    open_check(page, "hospital/stg_payer_rate", "dogwood")
    see(page, "were set aside in hospital.rejected_row")
    see(page, "payer_name: Cigna Health and Life")
