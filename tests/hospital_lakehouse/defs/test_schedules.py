"""The download check, and the schedules that fetch files and remove replaced runs."""

import dagster as dg
import pytest

from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from hospital_lakehouse.defs.keys import DOWNLOAD, REGISTRATION, add_publishers
from tests.asset_checks import execute_all, shown_check
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    OTHER_DAY,
    dollars,
    load,
    price_file,
    runs,
)
from tests.web_server import WebServer


@pytest.fixture
def runner(postgres_url, home):
    with open_instance(home) as instance:
        yield Runner(home, instance)


def tick(runner, name="fetch_hospital_files_daily"):
    definitions = runner.definitions()
    with dg.build_schedule_context(runner.instance, resources=definitions.resources) as context:
        return definitions.resolve_schedule_def(name).evaluate_tick(context).run_requests


def passes(runner, publisher="elm"):
    url = "hospital/publisher_url"
    return shown_check(runner.instance, url, "download_succeeded", publisher).passed


def test_a_failed_download_is_a_failed_check_on_that_publisher_alone(runner, home, server):
    assert tick(runner) == []
    load(home.path, JANUARY, "elm")
    with WebServer() as other:
        ash = {"url": other.serve("/ash", price_file(5, -1)), "max_rejected": 0.5}
        home.save_entries("hospitals", {"elm": {"url": f"{server.url}/gone"}, "ash": ash})
        [request] = tick(runner)
        runner.run_job("fetch_hospital_files", run_config=request.run_config)
    runner.run_sensor("replay_changes")
    assert (passes(runner, "elm"), passes(runner, "ash")) == (False, True)
    assert runner.instance.get_materialized_partitions(DOWNLOAD) == {"ash"}
    assert dollars(home.path) == [5, 100]

    home.save_entries("hospitals", {"ash": {"max_rejected": 0.5}})
    server.serve("/gone", JANUARY)
    runner.run_job("fetch_hospital_files")
    runner.run_sensor("replay_changes")
    assert passes(runner, "elm")


def test_the_check_follows_a_url_whichever_run_asks_it(runner, home, server):
    home.save_entries("hospitals", {"elm": {"url": server.serve("/elm", JANUARY)}})
    add_publishers(runner.instance, ["elm"])
    execute_all(runner, "hospital/publisher_url")
    assert not passes(runner), "it has never been asked"
    everything = dg.AssetSelection.assets(REGISTRATION).upstream()
    runner.materialize(everything, partition_key="elm")
    assert (passes(runner), dollars(home.path)) == (True, [100])

    server.routes.clear()
    assert not runner.materialize(everything, partition_key="elm", expect_failure=True).success
    assert not passes(runner)
    assert shown_check(runner.instance, "hospital/stg_payer_rate", "contracts", "elm").passed
    assert not runner.run_job("fetch_hospital_files", expect_failure=True).success
    runner.run_job("load_hospital_file", partition_key="elm")
    assert not passes(runner)

    server.serve("/elm", JANUARY)
    runner.materialize([DOWNLOAD], partition_key="elm")
    assert passes(runner)


def test_six_thousand_publishers_are_a_few_runs_and_a_busy_batch_is_left_alone(runner, home):
    listed = {f"p{n}": {"url": f"https://host{n % 2000}.example/{n}"} for n in range(6000)}
    home.save_entries("hospitals", listed)
    first, *others = tick(runner)
    assert len(others) == 23
    job = runner.definitions().resolve_job_def("fetch_hospital_files")
    runner.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=first.tags)
    assert [request.run_config for request in tick(runner)] == [r.run_config for r in others]


def test_the_scheduled_removal_waits_out_the_soak(runner, home):
    load(home.path, JANUARY)
    load(home.path, JANUARY, as_of=OTHER_DAY)
    [request] = tick(runner, "remove_replaced_hospital_runs_daily")
    runner.run_job("remove_replaced_hospital_runs", run_config=request.run_config)
    assert len(runs(home.path)) == 2
    at_once = request.run_config
    at_once["ops"]["remove_replaced_runs"]["config"]["soak_days"] = 0
    runner.run_job("remove_replaced_hospital_runs", run_config=at_once)
    assert [run.as_of for run in runs(home.path)] == [OTHER_DAY]
