"""The real UI and daemon, in a real browser."""

import re

from playwright.sync_api import expect

from civiclake.services.instance import open_instance
from tests.asset_checks import shown_check
from tests.hospital_lakehouse.defs.samples import NEWER, ONE_BAD_RATE, drop
from tests.openarg_assets.ckan_portal import CSV
from tests.ui import eventually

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


def test_a_refused_file_is_found_and_loaded_from_the_ui(postgres_url, home, cli, up, open_ui):
    bad = ONE_BAD_RATE.read_bytes().replace(b"-1310", NOT_A_NUMBER.encode())
    cli(
        "hospital",
        "ingest",
        drop(home.path, "prices.csv", bad),
        "--publisher",
        "dogwood",
        exit_code=1,
    )
    cli("hospital", "ingest", NEWER, "--publisher", "alder")
    cli("raw", "land", drop(home.path, "wells.csv", CSV), "--portal", "town", "--id", "wells")
    with open_instance(home) as instance:

        def check_of(asset, name, partition):
            return shown_check(instance, asset, name, partition)

        def launched_by_hand():
            runs = instance.get_runs()
            return [run.status.name for run in runs if "dagster/sensor_name" not in run.tags]

        with up() as running:
            page = open_ui(running)
            eventually(lambda: check_of("hospital/source_file", "file_accepted", "dogwood"))
            open_check(page, "hospital/source_file", "dogwood")
            see(page, "Failed (1)")
            reason = f'standard_charge_dollar must be a positive number, and is "{NOT_A_NUMBER}"'
            see(page, f"prices.csv, row 8: {reason}")

            eventually(lambda: check_of("hospital/overview", "no_hospital_has_a_problem", None))
            page.goto("assets/hospital/overview")
            see(page, "alder")
            see(page, "prices.csv, row 8")

            eventually(lambda: check_of("openarg/raw_tables", "is_fresh", "town"))
            page.goto("assets/openarg/raw_tables?view=checks")
            page.get_by_role("button", name="Execute all").click()
            see(page, "Launched")
            eventually(lambda: launched_by_hand() == ["SUCCESS"])

            cli("hospital", "add", "dogwood", "--max-rejected", "0.05")
            page.goto("assets/hospital/source_file?view=partitions&partition=dogwood")
            see(page, "source_file_id")
            page.get_by_role("button", name="Materialize").first.click()
            # Any warning of a missing upstream would stand before this button, or beside it.
            launch = page.get_by_role("button", name="Launch 1 run")
            expect(launch).to_be_enabled()
            expect(page.get_by_text("Upstream data missing")).to_have_count(0)
            launch.click()
            see(page, "Launched")
            eventually(lambda: launched_by_hand() == ["SUCCESS"] * 2)

            def contracts():
                check = check_of("hospital/stg_payer_rate", "contracts", "dogwood")
                return check and check.severity.name

            eventually(lambda: contracts() == "WARN")
            open_check(page, "hospital/stg_payer_rate", "dogwood")
            see(page, "were set aside in hospital.rejected_row")
            see(page, "payer_name: Cigna Health and Life")
