"""The market asset and its sensor, and the chart and the check in a publisher's partition."""

import base64

from hospital_lakehouse.defs.market import MARKET
from tests.hospital_lakehouse.market.examples import mri, priced
from tests.hospital_lakehouse.price_files import as_json, hospital


def ingest(hospitals, publisher, document):
    path = hospitals.home.path / "prices.json"
    path.write_bytes(as_json(document))
    hospitals.ingest(path, publisher)


def drawing(markdown):
    return base64.b64decode(markdown.rpartition(",")[2].removesuffix(")")).decode()


def test_a_burst_of_loads_refreshes_the_market_once(alone):
    hospitals = alone
    assert hospitals.run_sensor("hospital_market") == []
    for number in (1, 2, 3):
        ingest(hospitals, f"burst-{number}", mri(100 * number, hospital_name=f"Burst {number}"))
    hospitals.run_sensor("replay_changes")
    assert [len(hospitals.run_sensor("hospital_market")) for _ in range(2)] == [1, 0]
    event = hospitals.instance.get_latest_materialization_event(MARKET)
    assert "3 rates are behind" in drawing(event.asset_materialization.metadata["funnel"].value)
    assert hospitals.sql(
        "SELECT DISTINCT market_median FROM hospital_catalog.result_clean_mart_price_comparison "
        "WHERE price_type = 'negotiated'"
    ) == [(200,)]
    assert hospitals.check("mart_file_score", "files_usable").passed


def test_a_file_of_token_prices_fails_a_check(alone):
    codes = [
        "70450",
        "70551",
        "70553",
        "72148",
        "73721",
        "74177",
        "76700",
        "77067",
        "45378",
        "45380",
    ]
    for name, dollars in {"alder": 500, "birch": 600, "cedar": 700, "tokens": 1}.items():
        ingest(
            alone, name, hospital(*(priced(code, dollars) for code in codes), hospital_name=name)
        )
    alone.run_job("refresh_hospital_market")
    unusable = alone.check("mart_file_score", "files_usable")
    assert (unusable.passed, unusable.description) == (False, "1 of 4 files are unusable.")
    ranked = alone.check("mart_price_index", "hospitals_ranked")
    assert (ranked.passed, ranked.description) == (True, "3 of 4 hospitals have an index.")
    assert alone.check("mart_file_score", "plans_classified").passed
    assert alone.check("mart_price_comparison", "market_is_current").passed


def test_a_file_that_loses_rates_is_warned_of_and_charted(hospitals):
    ingest(hospitals, "shrinking", mri(*range(1, 11), last_updated_on="2026-01-01"))
    for month, rates, passes in [(2, 9, True), (3, 6, False)]:
        ingest(
            hospitals, "shrinking", mri(*range(1, rates + 1), last_updated_on=f"2026-0{month}-01")
        )
        hospitals.load("shrinking")
        check = hospitals.check("stg_payer_rate", "rates_kept", "shrinking")
        assert (check.passed, check.severity.value) == (passes, "WARN")
    assert "33% are lost" in check.description
    profile = hospitals.materializations("mart_file_rate_profile", "shrinking")[0]
    assert "fee schedule" in drawing(profile["rate profile"])
