import runpy
import shutil
import threading
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    InstigatorType,
    SensorInstigatorData,
)

from hospital_lakehouse.defs import definitions, loads, sensors
from hospital_lakehouse.defs.keys import LOAD_JOB, PUBLISHERS, REGISTRATION
from hospital_lakehouse.defs.loads import PROFILE
from hospital_lakehouse.errors import REFUSALS
from hospital_lakehouse.intake.inbox import loading
from hospital_lakehouse.runs import outbox
from tests.asset_checks import execute_all, rows_of
from tests.hospital_lakehouse.defs.samples import NEWER, OTHER, drop, files_in

INBOX, OUTSIDE = "hospital_inbox", "hospital_outside_loads"


def tick(hospitals, cursor):
    """The inbox sensor alone: no run that it asks for is started."""
    resources = hospitals.definitions().resources
    with dg.build_sensor_context(hospitals.instance, cursor, resources=resources) as context:
        return sensors.hospital_inbox(context)


def test_each_dropped_file_gets_one_run_and_a_refused_one_is_kept(hospitals):
    drop(hospitals.inbox, "good/prices.json")
    drop(hospitals.inbox, "bad/page.json", b"<!DOCTYPE html><html><body>Not found</body></html>")
    runs = [run for _ in range(4) for run in hospitals.run_sensor(INBOX, expect_failure=True)]
    assert [run.success for run in runs] == [True, False]
    assert hospitals.sql("SELECT publisher_id FROM hospital.hospital_file") == [("good",)]

    check = hospitals.check("source_file", "file_accepted", "bad")
    assert not check.passed
    assert "web page" in check.description
    [why] = hospitals.inbox.glob("_refused/*.why.txt")
    assert check.description in why.read_text()
    assert files_in(hospitals.inbox) == [why.name, "page.json"]

    with hospitals.home.lake() as lake:
        assert not outbox.pending(lake)


def test_a_slow_archive_outlasts_its_tick_and_the_worker_needs_no_inbox(hospitals, monkeypatch):
    may_finish, admit, admitted = threading.Event(), loading.admit, []

    def slow_admit(*arguments):
        may_finish.wait(60)
        admitted.append(admit(*arguments))
        return admitted[-1]

    monkeypatch.setattr(loading, "admit", slow_admit)
    monkeypatch.setattr(sensors, "ARCHIVING_SECONDS", 0.1)
    drop(hospitals.inbox, "slow/prices.json")
    cursor = None
    for _ in range(3):
        result = tick(hospitals, cursor)
        assert not result.run_requests
        cursor = result.cursor
    may_finish.set()
    for thread in threading.enumerate():
        if thread.name == "archive inbox":
            thread.join()
    [request], [again] = (tick(hospitals, cursor).run_requests for _ in range(2))
    assert request.run_key == again.run_key
    assert len(admitted) == 1

    shutil.rmtree(hospitals.inbox)
    hospitals.run_job(LOAD_JOB, partition_key="slow", run_config=request.run_config)
    assert hospitals.sql("SELECT source_name FROM hospital.hospital_file") == [("prices.json",)]


def test_loads_made_outside_dagster_are_shown_once_with_their_checks(alone):
    hospitals = alone
    for _ in range(2):
        hospitals.ingest(NEWER, "typed")
    assert [len(hospitals.run_sensor(OUTSIDE)) for _ in range(3)] == [1, 0, 0]
    assert "typed" in hospitals.instance.get_dynamic_partitions(PUBLISHERS.name)
    [rates] = hospitals.materializations("stg_payer_rate", "typed")
    assert rates["dagster/partition_row_count"] == 27
    assert hospitals.check("stg_payer_rate", "contracts", "typed").passed
    with hospitals.home.lake() as lake:
        assert not outbox.pending(lake)

    with pytest.raises(REFUSALS):
        hospitals.ingest(OTHER, "typed")
    hospitals.run_sensor(OUTSIDE)
    refusal = hospitals.check("source_file", "file_accepted", "typed")
    assert not refusal.passed
    assert "Cedar Plains" in refusal.description


def test_a_file_that_belongs_to_no_publisher_fails_a_check_until_it_is_moved(hospitals):
    drop(hospitals.inbox, "St Mary/prices.json")
    drop(hospitals.inbox, "loose.json")
    for _ in range(2):
        assert hospitals.run_sensor(INBOX) == []
    strays = rows_of(hospitals.check("inbox", "no_stray_files"), "files")
    assert {stray["dropped_as"] for stray in strays} == {"St Mary/prices.json", "loose.json"}
    shutil.rmtree(hospitals.inbox / "_refused")
    hospitals.run_sensor(INBOX)
    assert hospitals.check("inbox", "no_stray_files").passed


def test_a_publisher_has_a_partition_from_when_it_is_added_until_it_is_removed(cli, alone):
    cli("hospital", "add", "elm", "--max-rejected", "0.05")
    cli("hospital", "ingest", OTHER, "--publisher", "cedar")
    alone.run_sensor(OUTSIDE)
    assert alone.instance.get_dynamic_partitions(PUBLISHERS.name) == ["cedar", "elm"]
    assert alone.materializations("download", "cedar")
    alone.run_sensor("overviews")
    listed = [(row["publisher"], row["rates"]) for row in alone.overview()]
    assert listed == [
        ("cedar", *alone.sql("SELECT count(*) FROM hospital.stg_payer_rate")[0]),
        ("elm", ""),
    ]

    cli("hospital", "remove", "cedar", "--apply")
    jobs = [run.dagster_run for run in alone.run_sensor(OUTSIDE)]
    assert len(jobs) == 2, "the market and the overview follow"
    assert alone.instance.get_dynamic_partitions(PUBLISHERS.name) == ["elm"]
    assert [row["publisher"] for row in alone.overview()] == ["elm"]

    cli("hospital", "add", "cedar", "--max-rejected", "0.05")
    alone.run_sensor(OUTSIDE)
    assert alone.check("source_file", "file_accepted", "cedar") is None
    assert alone.instance.get_materialized_partitions(REGISTRATION) == set()
    assert alone.instance.get_latest_materialization_event(REGISTRATION) is None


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

    alone.run_sensor(OUTSIDE)
    execute_all(alone, "hospital/mart_added")
    assert not alone.materializations("mart_added", "old")
    assert "is older than" in alone.check("mart_added", "contracts", "old").description
    assert not alone.check("catalog_registration", "run_is_intact", "old").passed
    assert len(code_versions()) == 2

    alone.materialize(list(upgraded.hospital_models.keys), partition_key="old")
    assert alone.check("mart_added", "contracts", "old").passed
    assert alone.check("catalog_registration", "run_is_intact", "old").passed
    assert len(code_versions()) == 1


def test_the_market_sensors_cursor_of_the_first_release_is_cleared(alone):
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("civiclake"), "__repository__")
    cursor = '{"state":"1 [31] 5f2a","waiting_since":null}'
    alone.instance.add_instigator_state(
        InstigatorState(
            RemoteInstigatorOrigin(repository, "hospital_market"),
            InstigatorType.SENSOR,
            InstigatorStatus.STOPPED,
            SensorInstigatorData(cursor=cursor),
        )
    )
    alone.run_sensor(OUTSIDE)
    [sensor] = alone.instance.all_instigator_state()
    assert (sensor.instigator_data.cursor, sensor.status) == (None, InstigatorStatus.STOPPED)
