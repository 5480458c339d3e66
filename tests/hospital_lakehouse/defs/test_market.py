"""The market asset and its sensor, and the chart and the check in a publisher's partition."""

import base64

from hospital_lakehouse.defs.market import MARKET, REPORT, mart_key
from hospital_lakehouse.market.services.common import common_services
from tests.asset_checks import rows_of
from tests.hospital_lakehouse.market.examples import mri, priced
from tests.hospital_lakehouse.price_files import as_json, hospital


def ingest(hospitals, publisher, document):
    path = hospitals.home.path / "prices.json"
    path.write_bytes(as_json(document))
    hospitals.ingest(path, publisher)


def latest(hospitals, key):
    return hospitals.instance.get_latest_materialization_event(key).asset_materialization


def drawing(markdown):
    return base64.b64decode(markdown.rpartition(",")[2].removesuffix(")")).decode()


def test_a_burst_of_loads_refreshes_the_market_once(alone):
    hospitals = alone
    assert hospitals.run_sensor("hospital_market") == []
    for number in (1, 2, 3):
        ingest(hospitals, f"burst-{number}", mri(100 * number, hospital_name=f"Burst {number}"))
    hospitals.run_sensor("replay_changes")
    assert [len(hospitals.run_sensor("hospital_market")) for _ in range(2)] == [1, 0]
    assert hospitals.check("mart_file_score", "files_usable").passed
    shown = rows_of(latest(hospitals, mart_key("price_index")), "first rows")
    assert [row["no_index_reason"] for row in shown] == ["too_few_services"] * 3
    assert "(report.html)" in latest(hospitals, REPORT).metadata["report"].value
    assert "Linden Hospital" in hospitals.home.report.read_text()
    assert hospitals.instance.get_latest_materialization_event(MARKET) is None


def test_the_mart_of_every_code_fails_a_check_while_it_is_behind(alone, cli):
    def is_current():
        alone.run_sensor("replay_changes")
        return alone.check("mart_price_comparison", "market_is_current").passed

    for number in (1, 2, 3):
        ingest(alone, f"h{number}", mri(100 * number, hospital_name=f"Hospital {number}"))
    cli("hospital", "market")
    assert is_current()
    assert "3 rates are behind" in drawing(latest(alone, MARKET).metadata["funnel"].value)
    assert [row["price"] for row in rows_of(latest(alone, MARKET), "first rows")] == [
        "100",
        "200",
        "300",
    ]
    ingest(alone, "h4", mri(400, hospital_name="Hospital 4"))
    assert not is_current()
    cli("hospital", "market")
    assert is_current()


def test_a_file_of_token_prices_fails_a_check(alone):
    codes = [each.code for each in common_services() if each.line == "imaging"][:10]
    for name, dollars in {"alder": 500, "birch": 600, "cedar": 700, "tokens": 1}.items():
        ingest(
            alone, name, hospital(*(priced(code, dollars) for code in codes), hospital_name=name)
        )
    alone.run_job("refresh_hospital_market")
    unusable = alone.check("mart_file_score", "files_usable")
    assert (unusable.passed, unusable.description) == (False, "1 of 4 files are unusable.")
    ranked = alone.check("mart_price_index", "hospitals_ranked")
    assert (ranked.passed, ranked.description) == (True, "3 of 4 hospitals have a figure.")
    assert alone.check("mart_file_score", "plans_classified").passed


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
