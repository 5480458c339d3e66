import dagster as dg
import pytest

from civiclake.definitions import build_definitions
from openarg_assets.defs import assets
from openarg_assets.health.checks import CHECKS
from openarg_assets.portals.portal import Portal
from tests.openarg_assets.ckan_portal import CSV, CkanPortal


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


@pytest.fixture
def instance(tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        yield instance


@pytest.fixture
def defs(postgres_url, home, monkeypatch):
    monkeypatch.setenv("OPENARG_HEAVY_ROUTE_BYTES", "1000")
    return build_definitions(home)


@pytest.fixture
def run(defs, instance):
    def run(job, portal="city"):
        return defs.resolve_job_def(job).execute_in_process(
            instance=instance, partition_key=portal, raise_on_error=False
        )

    return run


def scheduled(defs, instance):
    schedule = defs.resolve_schedule_def("harvest_portals_daily")
    repository = defs.get_repository_def()
    with dg.build_schedule_context(
        instance, resources=defs.resources, repository_def=repository
    ) as context:
        return [request.partition_key for request in schedule.evaluate_tick(context).run_requests]


def sensed(defs, instance):
    with dg.build_sensor_context(
        instance, instance_ref=instance.get_ref(), definitions=defs, resources=defs.resources
    ) as context:
        return defs.resolve_sensor_def("portal_backlog").evaluate_tick(context)


def failed_checks(result):
    evaluations = result.get_asset_check_evaluations()
    assert {evaluation.partition for evaluation in evaluations} == {"city"}
    return {each.check_name: each.description for each in evaluations if not each.passed}


def outcomes(result):
    metadata = result.get_asset_materialization_events()[-1].materialization.metadata
    return {row.data["resource"]: row.data["outcome"] for row in metadata["outcomes"].records}


def test_a_portal_named_after_loading_is_scheduled_and_landed_in_batches(
    site, defs, instance, run, home, monkeypatch
):
    assert scheduled(defs, instance) == []
    monkeypatch.setattr(assets, "BATCH_RESOURCES", 3)
    site.publish("a")
    site.publish("b", b"<html>Ingresar</html>")
    site.publish("c", CSV + b"Este,7\n" * 200)
    site.publish("d")
    home.save_entries("portals", {"city": Portal(url=site.url)})
    assert scheduled(defs, instance) == ["city"]

    first = run("harvest_portal")
    assert outcomes(first) == {"city::a": "landed", "city::b": "failed", "city::c": "deferred"}
    assert failed_checks(first).keys() == {"no_failed_resources"}
    assert len(first.get_asset_check_evaluations()) == len(CHECKS) + 1

    batch, heavy = sensed(defs, instance).run_requests
    assert outcomes(run(batch.job_name)) == {"city::d": "landed"}
    last = run(heavy.job_name)
    assert outcomes(last) == {"city::c": "landed"}
    assert failed_checks(last).keys() == {"no_failed_resources"}
    assert defs.resolve_job_def(heavy.job_name).tags["dagster-celery/queue"] == "heavy"
    assert not sensed(defs, instance).run_requests


def test_a_portal_that_is_down_fails_a_check_and_is_still_checked(site, defs, instance, run, home):
    site.routes.clear()
    home.save_entries("portals", {"city": Portal(url=site.url)})
    [request] = sensed(defs, instance).dynamic_partitions_requests
    assert request.partition_keys == ["city"]
    assert scheduled(defs, instance) == ["city"]
    for _ in range(2):
        result = run("harvest_portal")
        assert not result.success
        assert "found no catalogue" in failed_checks(result)["catalogue_was_read"]
        assert len(result.get_asset_check_evaluations()) == len(CHECKS) + 1
