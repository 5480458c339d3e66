import dagster as dg
import pytest

from civiclake.definitions import build_definitions
from openarg_assets.defs.keys import RAW_TABLES
from openarg_assets.defs.marts import mart_key
from tests.openarg_assets.landing.layer import csv


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def write_mart(postgres_url, home):
    home.marts.mkdir(exist_ok=True)
    return lambda name, sql: (home.marts / f"{name}.sql").write_text(sql)


def tick(defs, instance):
    with dg.build_sensor_context(instance, definitions=defs, resources=defs.resources) as context:
        return defs.resolve_sensor_def("mart_sensor").evaluate_tick(context).run_requests


def launch(defs, instance, request):
    return defs.resolve_job_def(request.job_name).execute_in_process(
        instance=instance,
        asset_selection=request.asset_selection,
        tags=request.tags,
        raise_on_error=False,
    )


def test_the_sensor_refreshes_a_mart_once_after_its_portals_harvest(
    layer, home, write_mart, instance
):
    write_mart("m", "-- One row per thing.\nSELECT amount FROM live_tables_by_pattern('p::*')")
    write_mart("unreadable", "")
    defs = build_definitions(home)
    spec = defs.resolve_assets_def(mart_key("m")).get_asset_spec()
    (edge,) = (dep for dep in spec.deps if dep.asset_key == RAW_TABLES)
    assert (spec.description, edge.partition_mapping.partition_keys) == (
        "One row per thing.",
        ["p"],
    )

    layer.land("a", csv(1))
    layer.run(
        "INSERT INTO cached_datasets (resource_identity, portal, source_id, requested_at)"
        " VALUES ('p::b', 'p', 'b', now())"
    )
    assert [request.asset_selection for request in tick(defs, instance)] == [
        [mart_key("unreadable")]
    ]
    (home.marts / "unreadable.sql").unlink()
    layer.land("b", csv(2))
    (request,) = tick(defs, instance)
    assert [again.run_key for again in tick(defs, instance)] == [request.run_key]
    result = launch(defs, instance, request)
    (built,) = result.get_asset_materialization_events()
    assert built.materialization.metadata["dagster/row_count"].value == 2
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True]
    assert tick(defs, instance) == []

    layer.run("UPDATE cached_datasets SET error_category = 'empty' WHERE source_id = 'a'")
    layer.land("b", csv(3))
    (later,) = tick(defs, instance)
    assert later.run_key != request.run_key
    (check,) = launch(defs, instance, later).get_asset_check_evaluations()
    assert not check.passed
    assert "p::a" in check.metadata["gaps"].records[0].data["gap"]


def test_a_mart_added_after_loading_is_built_or_fails_by_name(layer, home, write_mart, instance):
    defs = build_definitions(home)
    write_mart("late", "SELECT amount FROM live_table('p::a')")
    (request,) = tick(defs, instance)
    (failure,) = launch(defs, instance, request).get_step_failure_events()
    assert "live_table('p::a') matches no live table" in failure.step_failure_data.error.message
    layer.land("a", csv(1))
    (request,) = tick(defs, instance)
    assert launch(defs, instance, request).success
    assert layer.amounts("mart.late") == [1]


def test_clean_up_drops_on_schedule_and_is_a_dry_run_by_hand(layer, home, instance):
    home.settings_file.write_text("[cleanup]\nkeep_last = 1\nsoak_days = 0\n")
    tables = [layer.table("a", csv(n)).table for n in range(2)]
    defs = build_definitions(home)
    crons = {
        "retain_raw_versions": "0 3 * * 0",
        "cleanup_raw_orphans": "0 */6 * * *",
        "cleanup_empty_raw_tables": "0 4 * * 0",
    }
    assert defs.resolve_job_def("retain_raw_versions").execute_in_process(instance=instance).success
    assert layer.tables() == tables
    for name, cron in crons.items():
        schedule = defs.resolve_schedule_def(f"{name}_schedule")
        assert schedule.cron_schedule == cron
        (request,) = schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
        assert defs.resolve_job_def(name).execute_in_process(request.run_config, instance).success
    assert layer.tables() == tables[1:]
