"""What holds of every definition, whichever package it comes from."""

from graphlib import TopologicalSorter

import pytest

from civiclake.definitions import build_definitions
from civiclake.demo.seqauto import samples
from tests.hospital_lakehouse.defs.samples import drop


@pytest.fixture
def definitions(home):
    demo = home.demo()
    samples.declare_tributaries(demo)
    drop(demo.marts, "plain.sql", b"SELECT * FROM live_table('a::b') JOIN mart.gone USING (id)")
    return build_definitions(demo)


def test_each_asset_is_in_one_layer(definitions):
    for asset in definitions.resolve_asset_graph().asset_nodes:
        assert len(asset.kinds & {"bronze", "silver", "gold"}) == 1, asset.key


def test_the_groups_read_from_left_to_right(definitions):
    graph, order = definitions.resolve_asset_graph(), TopologicalSorter()
    for asset in graph.asset_nodes:
        parents = {graph.get(key).group_name for key in asset.parent_keys}
        order.add(asset.group_name, *parents - {asset.group_name})
    hospital = [name for name in order.static_order() if name.startswith("hospital_")]
    steps = ["sources", "landing", "models", "registration", "marts"]
    assert hospital == [f"hospital_{step}" for step in steps]


def test_everything_has_a_description(definitions):
    graph = definitions.resolve_asset_graph()
    described = {
        **{asset.key: asset.description for asset in graph.asset_nodes},
        **{key: graph.get_check_spec(key).description for key in graph.asset_check_keys},
        **{job.name: job.description for job in definitions.resolve_all_job_defs()},
        **{each.name: each.description for each in [*definitions.schedules, *definitions.sensors]},
    }
    assert [name for name, text in described.items() if not text] == ["__ASSET_JOB"]


def test_each_check_can_run_alone(definitions):
    graph = definitions.resolve_asset_graph()
    for key in graph.asset_check_keys:
        assert graph.get_execution_set_asset_and_check_keys(key) == {key}
