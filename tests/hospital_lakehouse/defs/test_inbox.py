import shutil
import threading

import dagster as dg

from hospital_lakehouse.defs import inbox
from hospital_lakehouse.defs.keys import LOAD_JOB
from hospital_lakehouse.intake.inbox import loading
from tests.asset_checks import rows_of
from tests.hospital_lakehouse.defs.samples import drop, files_in

INBOX = "hospital_inbox"


def tick(hospitals, cursor):
    """The inbox sensor alone: no run that it asks for is started."""
    resources = hospitals.definitions().resources
    with dg.build_sensor_context(hospitals.instance, cursor, resources=resources) as context:
        return inbox.hospital_inbox(context)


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


def test_a_slow_archive_outlasts_its_tick_and_the_worker_needs_no_inbox(hospitals, monkeypatch):
    may_finish, admit, admitted = threading.Event(), loading.admit, []

    def slow_admit(*arguments):
        may_finish.wait(60)
        admitted.append(admit(*arguments))
        return admitted[-1]

    monkeypatch.setattr(loading, "admit", slow_admit)
    monkeypatch.setattr(inbox, "ARCHIVING_SECONDS", 0.1)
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
