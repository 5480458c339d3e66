import dagster as dg
import pytest

from catalog_layout.defs import metadata
from civiclake.definitions import build_definitions
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from openarg_assets.defs.keys import RAW_TABLES, mart_key
from tests.asset_checks import rows_of, shown_check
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
    assert "matches no live table" in check_of(instance, "late").description
    layer.land("a", csv(1))
    (request,) = tick(defs, instance)
    assert launch(defs, instance, request).success
    assert layer.amounts("mart.late") == [1]


def check_of(instance, mart_id):
    return shown_check(instance, f"openarg/mart/{mart_id}", "sources_are_complete")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m": ""}, "m.sql holds no query"),
        ({"m": "SELECT * FROM mart.n", "n": "SELECT * FROM mart.m"}, "in a circle"),
    ],
)
def test_a_mart_that_was_sound_fails_once_its_file_is_not(
    layer, home, write_mart, instance, files, cause
):
    write_mart("m", "SELECT 1 AS one")
    defs = build_definitions(home)
    launch(defs, instance, *tick(defs, instance))
    assert check_of(instance, "m").passed
    for name, sql in files.items():
        write_mart(name, sql)
    assert not any(launch(defs, instance, request).success for request in tick(defs, instance))
    for name in files:
        assert cause in check_of(instance, name).description


def test_a_mart_that_was_built_before_dagster_heard_of_its_landing_is_reported_again(
    layer, home, write_mart
):
    write_mart("m", "SELECT amount FROM live_table('p::a')")
    with open_instance(home) as instance:
        runner = Runner(home, instance)

        def events_after(*sensors):
            layer.land("a", csv(len(layer.tables())))
            for sensor in sensors:
                runner.run_sensor(sensor)
            return len(instance.fetch_materializations(mart_key("m"), limit=9).records)

        assert events_after("mart_sensor", "replay_changes") == 2
        assert events_after("replay_changes", "mart_sensor", "replay_changes") == 3
        assert check_of(instance, "m").passed


def test_a_long_dry_run_lists_what_would_go_first_and_says_what_it_leaves_out(
    layer, home, instance, monkeypatch
):
    monkeypatch.setattr(metadata, "MAX_ROWS_SHOWN", 2)
    home.settings_file.write_text("[cleanup]\nkeep_last = 1\nsoak_days = 0\n")
    for n in range(4):
        layer.table("a", csv(n))
    job = build_definitions(home).resolve_job_def("retain_raw_versions")
    events = job.execute_in_process(instance=instance).all_node_events
    [report] = (event.step_output_data for event in events if event.is_successful_output)
    assert [row["action"] for row in rows_of(report, "tables")] == ["would drop"] * 2
    assert (
        report.metadata["tables_left_out"].value
        == "1 of 3. To list them all: civiclake raw cleanup"
    )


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
