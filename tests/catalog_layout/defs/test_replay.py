"""The replay sensor, on a made-up pipeline whose stored state is a dict."""

from datetime import timedelta

import dagster as dg
import pytest

from catalog_layout.defs import replay
from catalog_layout.defs.checks import Verdict
from catalog_layout.defs.history import latest_materialization
from catalog_layout.defs.replay import SENSOR, StoredState, Subject, replay_definitions
from civiclake.services.runner import Runner
from tests.asset_checks import shown_check

WELLS = dg.DynamicPartitionsDefinition(name="well")
DEPTH = dg.AssetKey("depth")
IS_WET = dg.AssetCheckKey(DEPTH, "is_wet")


@dg.job
def list_wells():
    pass


class Wells(Runner):
    def __init__(self, instance):
        super().__init__(None, instance)
        self.depths, self.asked = {}, []

    def definitions(self):
        subject = Subject("wells", self.revisions, self.state, WELLS, [list_wells])
        asset = dg.Definitions(assets=[dg.AssetSpec(DEPTH, partitions_def=WELLS)])
        return dg.Definitions.merge(asset, replay_definitions([subject], asset))

    def revisions(self, _):
        return {name: str(depth) for name, depth in self.depths.items()}

    def state(self, _, name):
        self.asked.append(name)
        depth = float(self.depths.get(name, 0))
        result = dg.MaterializeResult(asset_key=DEPTH, data_version=dg.DataVersion(str(depth)))
        return StoredState([result], {IS_WET: Verdict(depth > 0, f"It is {depth} m deep.")})

    def tick(self):
        """The names that were read, and how many summaries ran."""
        self.asked = []
        runs = self.run_sensor(SENSOR, expect_failure=True)
        return self.asked, sum(run.dagster_run.job_name == "list_wells" for run in runs)

    def shown(self, name):
        return shown_check(self.instance, "depth", "is_wet", name)


@pytest.fixture
def wells(tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path)) as instance:
        yield Wells(instance)


def test_only_what_has_changed_is_read_and_summaries_wait_for_a_pause(wells):
    wells.depths = {"a": 1, "b": 2}
    assert [wells.tick() for _ in range(3)] == [(["a", "b"], 0), ([], 1), ([], 0)]
    for depth in (0, 1):  # Going back to an earlier state is a change too.
        wells.depths["a"] = depth
        assert wells.tick() == (["a"], 0)
        assert wells.shown("a").passed == bool(depth)


def test_a_pass_names_the_partitions_that_fail(wells):
    wells.depths = {"dry": 0, "wet": 2}
    wells.tick()
    assert wells.shown("wet").description == "Fails for dry. Passes for wet: It is 2.0 m deep."


def test_a_removed_thing_leaves_no_partition_and_no_failing_check(wells):
    wells.depths = {"dry": 0, "wet": 2}
    wells.tick()
    del wells.depths["dry"]
    wells.tick()
    assert wells.instance.get_dynamic_partitions("well") == ["wet"]
    assert wells.shown("dry").passed
    emptied = latest_materialization(wells.instance, DEPTH, "dry").asset_materialization
    assert emptied.metadata["dagster/partition_row_count"].value == 0


def test_a_thing_that_cannot_be_read_is_tried_again_and_hides_no_other(wells, monkeypatch):
    wells.depths = {"a": "damaged", "b": 2}
    wells.tick()
    assert wells.shown("b").passed and not wells.shown("a")
    assert wells.tick()[0] == []
    monkeypatch.setattr(replay, "RETRY_AFTER", timedelta(0))
    assert "a" in wells.tick()[0]


def test_a_partition_that_gets_a_run_during_its_report_is_reported_again_after_it(wells):
    wells.depths, state, runs = {"a": 1}, wells.state, []

    def overtaken(*arguments):
        tags, queued = {"dagster/partition": "a"}, dg.DagsterRunStatus.NOT_STARTED
        runs.append(wells.instance.add_run(dg.DagsterRun("load", status=queued, tags=tags)))
        return state(*arguments)

    wells.state = overtaken
    wells.tick()
    wells.state = state
    assert wells.tick()[0] == []
    wells.instance.report_run_canceled(runs[0])
    assert [wells.tick()[0] for _ in range(2)] == [["a"], []]


def test_a_change_that_only_the_run_saw_is_not_left_showing(wells):
    wells.depths, state = {"a": 1}, wells.state

    def dried_up(*arguments):
        wells.depths["a"] = 0
        return state(*arguments)

    wells.state = dried_up
    wells.tick()
    wells.depths, wells.state = {"a": 1}, state
    wells.tick()
    assert wells.shown("a").passed
