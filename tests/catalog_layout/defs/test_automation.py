from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from catalog_layout.defs.automation import follows_its_inputs

PARTS = dg.DynamicPartitionsDefinition(name="part")


class Graph:
    """A summary of a partitioned asset."""

    def __init__(self, instance):
        self.instance, self.cursor = instance, None
        self.ahead = timedelta()
        self.version, self.is_broken = "1", False
        instance.add_dynamic_partitions("part", ["a", "b"])

    def definitions(self):
        @dg.asset(partitions_def=PARTS)
        def loaded():
            pass

        @dg.asset(
            deps=[loaded], automation_condition=follows_its_inputs(), code_version=self.version
        )
        def summary():
            assert not self.is_broken

        jobs = [dg.define_asset_job(f"run_{asset.op.name}", [asset]) for asset in (loaded, summary)]
        return dg.Definitions([loaded, summary], jobs=jobs)

    def run(self, name, **options):
        job = self.definitions().resolve_job_def(f"run_{name}")
        job.execute_in_process(instance=self.instance, raise_on_error=False, **options)

    def skip_to_just_past_noon(self):
        now = datetime.now(UTC)
        self.ahead = now.replace(hour=12, minute=1) + timedelta(days=1) - now

    def tick(self, minutes=0):
        self.ahead += timedelta(minutes=minutes)
        result = dg.evaluate_automation_conditions(
            self.definitions(),
            self.instance,
            evaluation_time=datetime.now(UTC) + self.ahead,
            cursor=self.cursor,
        )
        self.cursor = result.cursor
        if result.total_requested:
            self.run("summary")
        return result.total_requested


@pytest.fixture
def graph():
    with dg.DagsterInstance.ephemeral() as instance:
        yield Graph(instance)


def test_it_follows_each_change_once_also_one_that_comes_right_after_its_run(graph):
    assert graph.tick() == 0
    graph.run("loaded", partition_key="a")
    graph.run("loaded", partition_key="b")
    assert graph.tick() == 1
    graph.run("loaded", partition_key="a")
    assert [graph.tick(), graph.tick(), graph.tick()] == [1, 0, 0]
    graph.version = "2"
    assert [graph.tick(), graph.tick(), graph.tick(24 * 60)] == [1, 0, 1]


def test_it_waits_for_a_burst_to_end_but_no_longer_than_the_hour(graph):
    graph.skip_to_just_past_noon()
    graph.run("loaded", partition_key="a")
    job = graph.definitions().resolve_job_def("run_loaded")
    with dg.partition_loading_context(dynamic_partitions_store=graph.instance):
        graph.instance.create_run_for_job(
            job, status=dg.DagsterRunStatus.STARTED, tags={"dagster/partition": "b"}
        )
    assert [graph.tick(), graph.tick(30), graph.tick(30), graph.tick(60)] == [0, 0, 1, 0]


def test_a_failed_run_is_tried_again(graph):
    graph.skip_to_just_past_noon()
    graph.is_broken = True
    graph.run("loaded", partition_key="a")
    assert [graph.tick(), graph.tick(), graph.tick(5)] == [1, 0, 1]
    graph.is_broken = False
    assert [graph.tick(5), graph.tick(5)] == [1, 0]
