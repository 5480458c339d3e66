"""What the replay shows of publishers that were changed outside Dagster."""

import runpy
from types import SimpleNamespace

import pytest

from catalog_layout.defs.replay import SENSOR
from hospital_lakehouse.defs import definitions, loads
from hospital_lakehouse.defs.keys import PUBLISHERS, REGISTRATION
from hospital_lakehouse.defs.shown import PROFILE
from hospital_lakehouse.errors import REFUSALS
from tests.asset_checks import execute_all
from tests.hospital_lakehouse.defs.samples import NEWER, OTHER


def test_loads_made_outside_dagster_are_shown_once_with_their_checks(alone):
    hospitals = alone
    for _ in range(2):
        hospitals.ingest(NEWER, "typed")
    jobs = [run.dagster_run.job_name for _ in range(3) for run in hospitals.run_sensor(SENSOR)]
    assert jobs.count("report_changes") == jobs.count("refresh_hospital_overview") == 1
    assert "typed" in hospitals.instance.get_dynamic_partitions(PUBLISHERS.name)
    [rates] = hospitals.materializations("stg_payer_rate", "typed")
    assert rates["dagster/partition_row_count"] == 27
    assert hospitals.check("stg_payer_rate", "contracts", "typed").passed

    with pytest.raises(REFUSALS):
        hospitals.ingest(OTHER, "typed")
    hospitals.run_sensor(SENSOR)
    refusal = hospitals.check("source_file", "file_accepted", "typed")
    assert not refusal.passed
    assert "Cedar Plains" in refusal.description


def test_a_publisher_has_a_partition_from_when_it_is_added_until_it_is_removed(cli, alone):
    cli("hospital", "add", "elm", "--max-rejected", "0.05")
    cli("hospital", "ingest", OTHER, "--publisher", "cedar")
    alone.run_sensor(SENSOR)
    assert alone.instance.get_dynamic_partitions(PUBLISHERS.name) == ["cedar", "elm"]
    assert alone.materializations("download", "cedar")
    alone.run_sensor(SENSOR)
    listed = [(row["publisher"], row["rates"]) for row in alone.overview()]
    assert listed == [
        ("elm", ""),
        ("cedar", *alone.sql("SELECT count(*) FROM hospital.stg_payer_rate")[0]),
    ]

    cli("hospital", "remove", "cedar", "--apply")
    for _ in range(2):
        alone.run_sensor(SENSOR)
    assert alone.instance.get_dynamic_partitions(PUBLISHERS.name) == ["elm"]
    assert [row["publisher"] for row in alone.overview()] == ["elm"]

    cli("hospital", "add", "cedar", "--max-rejected", "0.05")
    alone.run_sensor(SENSOR)
    assert not alone.check("source_file", "file_accepted", "cedar").passed
    assert alone.materializations("stg_payer_rate", "cedar")[0]["dagster/partition_row_count"] == 0


def test_a_run_of_other_models_is_reported_as_it_is_until_it_is_rebuilt(
    alone, edit_models, monkeypatch
):
    profile = (edit_models.folder / f"mart/{PROFILE}.sql").read_text()
    edit_models("mart/mart_former.sql", lambda _: profile.replace(PROFILE, "mart_former"))
    alone.ingest(NEWER, "old")
    edit_models("mart/mart_former.sql", lambda _: None)
    edit_models("mart/mart_added.sql", lambda _: profile.replace(PROFILE, "mart_added"))
    # The assets are declared when their module is imported, as it is after an upgrade.
    upgraded = SimpleNamespace(**runpy.run_path(loads.__file__))
    upgraded.load_job = loads.load_job
    monkeypatch.setattr(definitions, "loads", upgraded)

    def code_versions():
        spec = alone.definitions().resolve_asset_graph().get(REGISTRATION)
        event = alone.instance.get_latest_materialization_event(REGISTRATION)
        return {spec.code_version, event.asset_materialization.tags["dagster/code_version"]}

    alone.run_sensor(SENSOR)
    execute_all(alone, "hospital/mart_added")
    assert not alone.materializations("mart_added", "old")
    assert "is older than" in alone.check("mart_added", "contracts", "old").description
    assert not alone.check("catalog_registration", "run_is_intact", "old").passed
    assert len(code_versions()) == 2

    alone.materialize(list(upgraded.hospital_models.keys), partition_key="old")
    assert alone.check("mart_added", "contracts", "old").passed
    assert alone.check("catalog_registration", "run_is_intact", "old").passed
    assert len(code_versions()) == 1
