"""The demo's lab in Dagster: table assets, their checks, the sensor and the report."""

import dagster as dg
import pyarrow as pa
import pytest

from civiclake.demo.seqauto import samples
from civiclake.demo.seqauto.report import Sample, single_sample_report
from civiclake.services.runner import Runner
from tests.asset_checks import shown_check
from tests.catalog_layout.examples import put_parquet

CASES = dg.AssetKey(["hai_catalog", "input_clean_cases"])


@pytest.fixture
def lab(home, tmp_path):
    demo_home = home.demo()
    samples.declare_tributaries(demo_home)
    quiet = {"telemetry": {"enabled": False}}
    with dg.DagsterInstance.local_temp(str(tmp_path), overrides=quiet) as instance:
        yield Runner(demo_home, instance)
    demo_home.embedded_postgres.stop()


def report(lab, sample_id):
    step = single_sample_report.op.name
    config = dg.RunConfig({step: Sample(sample_id=sample_id)})
    result = lab.materialize([single_sample_report.key], run_config=config)
    (event,) = result.asset_materializations_for_node(step)
    return {name: fact.value for name, fact in event.metadata.items()}


def failed_checks(result):
    return sorted(
        check.check_name for check in result.get_asset_check_evaluations() if not check.passed
    )


def test_a_sibling_folder_renames_nothing_and_the_report_sees_both_partitions(lab):
    first_meta, _manifest = samples.sequence(lab.home, "S-1", "2026-03-02", "North", 10)
    second_meta, _ = samples.sequence(lab.home, "S-1", "2026-03-09", "South", 20)
    samples.sequence(lab.home, "S-10", "2026-03-09", "East", 5000)
    samples.analyze(lab.home, "S-10", "Staphylococcus aureus", {"mecA": "methicillin"})

    names = {str(written.partition.table) for written in (first_meta, second_meta)}
    assert names == {"seqauto_catalog.input_clean_meta"}
    facts = report(lab, "S-1")
    assert facts["sequenced"] == "2026-03-02 at North, 2026-03-09 at South"
    assert (facts["reads"], facts["species"]) == ("60", "no rows")
    assert report(lab, "S-10")["stoplight"] == "engineering: green, resistance: red"
    assert "has no rows" in report(lab, "S-1' OR 'a'='a")["result"]


def test_the_sensor_registers_a_partition_once_it_is_announced(lab):
    folder = "hai/input-clean/cases/reported_on=2026-03-01"
    rows = pa.table({"ward": ["ICU"], "cases": pa.array([2], pa.int32())})
    with lab.home.lake() as lake:
        put_parquet(lake, f"{folder}/part-0.parquet", rows)
        assert lab.run_sensor("finished_partitions") == []
        assert failed_checks(lab.materialize([CASES])) == ["files_are_registered"]
        assert failed_checks(lab.run_job("check_catalog")) == [
            "catalog_check",
            "files_are_registered",
        ]

        lake.storage.write(f"_finished/{folder}/_SUCCESS", b"")
        (run,) = lab.run_sensor("finished_partitions")
        assert [event.asset_key for event in run.get_asset_materialization_events()] == [CASES]
        assert lake.catalog.count(lake.catalog.table("hai", "input-clean", "cases")) == 1
    assert lab.run_sensor("finished_partitions") == []
    assert failed_checks(lab.materialize([CASES, dg.AssetKey(["catalog", "warehouse"])])) == []
    assert lab.home.warehouse.exists()


def test_a_failure_outlasts_a_later_partition_and_the_hourly_export(lab):
    samples.report_cases(lab.home)
    [file] = lab.home.path.glob("files/hai/input-clean/cases/**/*.parquet")
    file.unlink()
    lab.run_job("check_catalog")
    folder = "hai/input-clean/cases/reported_on=2026-03-01"
    with lab.home.lake() as lake:
        rows = pa.table({"ward": ["ICU"], "cases": pa.array([2], pa.int32())})
        put_parquet(lake, f"{folder}/part-0.parquet", rows)
        lake.storage.write(f"_finished/{folder}/_SUCCESS", b"")
    assert len(lab.run_sensor("finished_partitions")) == 1
    lab.run_job("export_warehouse")
    for check in [
        (CASES.to_user_string(), "partitions_have_files"),
        ("catalog/warehouse", "catalog_check"),
    ]:
        assert f"{file} is missing" in shown_check(lab.instance, *check).description
