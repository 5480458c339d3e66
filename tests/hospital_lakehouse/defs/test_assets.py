from pathlib import Path

import dagster as dg
import pytest

from catalog_layout.defs.checks import Verdict
from hospital_lakehouse.defs.keys import LOAD_JOB, PUBLISHERS, add_publishers, model_key
from hospital_lakehouse.defs.loads import hospital_models
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.intake.archive import admit
from hospital_lakehouse.models.declarations import models
from tests.asset_checks import execute_all, rows_of
from tests.hospital_lakehouse.defs.samples import NEWER, OLDER, ONE_BAD_RATE, OTHER, drop, files_in

RATES = "SELECT count(*) FROM hospital.stg_payer_rate"
ROWS = "dagster/partition_row_count"


def shown_rows(check, label="offending_rows"):
    return rows_of(check, label)


def test_the_graph_has_its_true_edges():
    edges = {
        spec.key.path[-1]: {dependency.asset_key.path[-1] for dependency in spec.deps}
        for spec in hospital_models.specs
    }
    assert set(edges) == {"download", "source_file", *models(), "catalog_registration"}
    assert edges["raw_hospital_items"] == {"source_file"}
    assert edges["stg_payer_rate"] == {"raw_hospital_items", "stg_charge_group"}
    assert edges["stg_charge_modifier"] == {"stg_charge_group", "stg_modifier"}
    assert edges["mart_file_rate_profile"] == {"int_rate_observation"}
    assert edges["catalog_registration"] == {
        *("mart_file_rate_profile", "mart_segmented_dollar_rate", "file_finding", "hospital_file")
    }


def test_each_model_has_its_grain_its_columns_and_a_check_per_publisher():
    checks = {check.key: check for check in hospital_models.check_specs}
    assert {check.partitions_def for check in checks.values()} == {PUBLISHERS}
    for name, model in models().items():
        spec = hospital_models.specs_by_key[model_key(name)]
        schema = spec.metadata["dagster/column_schema"]
        columns = getattr(schema, "value", schema).columns  # Dagster may have wrapped it by now.
        assert spec.description.startswith("One row per")
        assert [column.name for column in columns] == [c.name for c in model.table.all_columns]
        described = checks[dg.AssetCheckKey(spec.key, "contracts")].description
        assert all(contract in described for contract in model.contracts)


def test_with_no_config_a_run_takes_the_inbox_and_later_repairs_from_the_archive(hospitals):
    drop(hospitals.inbox, "plain/prices.json")
    result = hospitals.load("plain")
    assert len(result.get_asset_materialization_events()) == len(hospital_models.keys)
    checks = result.get_asset_check_evaluations()
    assert {check.asset_check_key for check in checks} >= hospital_models.check_keys
    [rates] = hospitals.materializations("stg_payer_rate", "plain")
    assert hospitals.sql(RATES) == [(rates[ROWS],)] == [(27,)]
    assert files_in(hospitals.inbox) == []

    (hospitals.home.path / rates["path"]).write_bytes(b"damaged")
    hospitals.load("plain", assets=["stg_payer_rate"])
    assert hospitals.sql(RATES) == [(27,)]


def test_materializing_the_whole_group_loads_a_publisher_that_has_no_url(hospitals):
    drop(hospitals.inbox, "whole/prices.json")
    add_publishers(hospitals.instance, ["whole"])
    everything = dg.AssetSelection.assets(model_key("catalog_registration")).upstream()
    hospitals.materialize(everything, partition_key="whole")
    assert hospitals.sql(RATES) == [(27,)]


def test_a_subset_publishes_every_model_and_says_so_once(alone):
    hospitals = alone
    drop(hospitals.inbox, "subset/prices.json")
    for _ in range(2):
        hospitals.load("subset", assets=["mart_segmented_dollar_rate"])
        hospitals.run_sensor("replay_changes")
    assert [found[ROWS] for found in hospitals.materializations("stg_payer_rate", "subset")] == [27]


@pytest.mark.parametrize(
    ("publisher", "config", "message"),
    [
        ("empty", {}, "empty has no file yet"),
        ("../up", {}, "cannot be a publisher's id"),
        ("unknown", {"source_file_id": "a" * 64}, "unknown has supplied no file"),
        ("undated", {"as_of": "May"}, "Write it as YYYY-MM-DD"),
    ],
)
def test_a_run_with_nothing_to_load_says_why(hospitals, publisher, config, message):
    result = hospitals.load(publisher, expect_failure=True, assets=["source_file"], **config)
    [failure] = result.get_step_failure_events()
    assert message in failure.step_failure_data.error.message
    assert not hospitals.check("source_file", "file_accepted", publisher).passed


def test_a_publisher_with_no_data_passes_no_check_of_its_data(hospitals):
    result = hospitals.load("nothing", expect_failure=True)
    assert not result.get_asset_materialization_events()
    checks = result.get_asset_check_evaluations()
    assert [check.check_name for check in checks if check.passed] == ["download_succeeded"]


def test_a_refusal_stands_through_a_backfill_until_the_settings_let_the_file_load(hospitals):
    sound = ONE_BAD_RATE.read_bytes().replace(b"-1310", b"1310")
    hospitals.ingest(drop(hospitals.home.path, "sound.csv", sound), "stands")
    drop(hospitals.inbox, "stands/newer.csv", ONE_BAD_RATE)
    for _ in range(2):
        hospitals.load("stands", expect_failure=True)
        assert "newer.csv" in hospitals.check("source_file", "file_accepted", "stands").description
        assert not hospitals.check("source_file", "file_is_current", "stands").passed
    hospitals.home.save_entries("hospitals", {"stands": {"max_rejected": 0.05}})
    hospitals.load("stands")
    assert hospitals.check("source_file", "file_accepted", "stands").passed
    assert hospitals.sql("SELECT source_name FROM hospital.hospital_file") == [("newer.csv",)]


def test_a_retry_takes_the_file_that_was_offered_last(hospitals):
    other = drop(hospitals.home.path, "other.csv", ONE_BAD_RATE.read_bytes() + b"\n")
    for file in (ONE_BAD_RATE, other, ONE_BAD_RATE):
        with pytest.raises(REFUSALS):
            hospitals.ingest(file, "retried")
    hospitals.load("retried", max_rejected=0.05)
    assert hospitals.sql("SELECT source_name FROM hospital.hospital_file") == [(ONE_BAD_RATE.name,)]


def test_execute_all_reads_every_publisher_and_loads_nothing(alone):
    alone.ingest(NEWER, "whole")
    alone.ingest(OTHER, "torn")
    alone.run_sensor("replay_changes")
    waiting = drop(alone.inbox, "whole/older.csv", OLDER)
    Path(alone.materializations("stg_payer_rate", "torn")[0]["path"]).unlink()
    *_, summary = execute_all(alone, "hospital/catalog_registration").get_asset_check_evaluations()
    assert summary.description == "1 of 2 partitions fail: torn."
    assert alone.check("catalog_registration", "run_is_intact", "whole").passed
    assert "is missing" in alone.check("catalog_registration", "run_is_intact", "torn").description
    assert waiting.exists()


def test_too_many_bad_rows_refuse_a_file_and_a_looser_limit_sets_them_aside(hospitals):
    drop(hospitals.inbox, "flawed/prices.csv", ONE_BAD_RATE)
    hospitals.load("flawed", expect_failure=True)
    assert hospitals.sql(RATES) == [(0,)]
    assert "prices.csv" in files_in(hospitals.inbox / "_refused")
    for asset, name in [("source_file", "file_accepted"), ("stg_payer_rate", "contracts")]:
        check = hospitals.check(asset, name, "flawed")
        assert (check.passed, check.severity.value) == (False, "ERROR")
        assert [row["place"] for row in shown_rows(check)] == ["row 8"]

    hospitals.load("flawed", max_rejected=0.05)
    assert hospitals.check("source_file", "file_accepted", "flawed").passed
    assert hospitals.check("stg_charge_group", "contracts", "flawed").passed
    check = hospitals.check("stg_payer_rate", "contracts", "flawed")
    assert (check.passed, check.severity.value) == (False, "WARN")
    [row] = shown_rows(check)
    assert (row["place"], row["contract"]) == ("row 8", "amounts_positive")
    assert "Cigna Health and Life" in row["stated"]
    conformance = hospitals.check("file_finding", "conformance", "flawed")
    assert not conformance.passed
    places = {row["code"]: row["locations"] for row in shown_rows(conformance, "findings")}
    assert places["rows_rejected"] == "row 8"


def test_the_models_keep_telling_of_the_current_file(hospitals):
    hospitals.ingest(NEWER, "series")
    with hospitals.home.lake() as lake:
        older = admit(lake, OLDER, "series")
    hospitals.load("series", source_file_id=older.source_file_id)
    assert hospitals.materializations("source_file", "series")[0]["file"] == OLDER.name
    [rates] = hospitals.materializations("stg_payer_rate", "series")
    assert (rates["file"], rates[ROWS]) == (NEWER.name, 27)
    currency = hospitals.check("source_file", "file_is_current", "series")
    assert not currency.passed
    assert NEWER.name in currency.description

    drop(hospitals.inbox, "series/cut.json", NEWER.read_bytes()[:3000])
    hospitals.load("series", expect_failure=True)
    assert "cut.json" in hospitals.check("source_file", "file_accepted", "series").description
    assert hospitals.check("stg_payer_rate", "contracts", "series").passed
    assert hospitals.sql(RATES) == [(27,)]

    hospitals.load("series", source_file_id=older.source_file_id, replace=True)
    assert hospitals.materializations("stg_payer_rate", "series")[0][ROWS] == 22


def test_a_files_own_words_are_no_markdown_link():
    result = Verdict(False, "is ![a](b) <img>\n\n[c]: d").result(
        dg.AssetCheckKey(model_key("a"), "b")
    )
    assert not any(mark in result.description for mark in ("](", "<img", "\n"))
    assert result.description.replace("\u200b", "") == "is ![a](b) <img> [c]: d"


def test_a_load_is_one_step(hospitals):
    assert len(hospitals.definitions().resolve_job_def(LOAD_JOB).nodes) == 1
