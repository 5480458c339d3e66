"""Portals and marts, as the UI shows them while the real daemon runs."""

import threading

import dagster as dg
import pytest

from tests.asset_checks import rows_of
from tests.openarg_assets.ckan_portal import CSV, CkanPortal
from tests.ui import eventually

RAW_TABLES = "openarg/raw_tables"
STALENESS = """
query ($key: AssetKeyInput!) {
  assetNodeOrError(assetKey: $key) { ... on AssetNode { staleStatus } }
}
"""
TERMINATE = "mutation ($id: String!) { terminateRun(runId: $id) { __typename } }"
MORE = CSV + b"Este,7\n"


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


def shows_version(live, portal, version):
    def has_it(event):
        return [row["version"] for row in rows_of(event, "live_tables")] == [version]

    return live.materialization(RAW_TABLES, portal, has_it)


def is_synced(live, mart):
    node = live.graphql(STALENESS, key={"path": ["openarg", "mart", mart]})["assetNodeOrError"]
    return node["staleStatus"] == "FRESH"


@pytest.mark.exhaustive
def test_a_portals_page_and_its_marts_follow_what_is_stored(live, cli, home, site):
    (home.marts / "wells.sql").write_text("SELECT sum(pozos) AS n FROM live_table('town::a')")
    (home.marts / "doubled.sql").write_text("SELECT 2 * n AS n FROM mart.wells")
    for content in (CSV, MORE):
        site.publish("a", content)
        cli("raw", "harvest", site.url, "--id", "town")
    live.wait_for_asset("openarg/mart/doubled")
    for version in (1, 2, 1):
        cli("raw", "promote", "town::a", version)
        cli("raw", "marts")
        shows_version(live, "town", version)
    live.check("openarg/mart/doubled", "sources_are_complete", passed=True)
    eventually(lambda: is_synced(live, "wells"))

    site.log.clear()
    assert live.materialize(RAW_TABLES, partition="town").is_success
    assert ("GET", "/files/a", 304) in site.log
    assert is_synced(live, "wells")

    (home.marts / "wells.sql").write_text("SELECT nope FROM live_table('town::a')")
    live.check("openarg/mart/doubled", "sources_are_complete", passed=False, says="mart.wells")
    for name in ("wells", "doubled"):
        (home.marts / f"{name}.sql").unlink()


def test_the_overview_names_a_portal_that_is_down_until_it_is_removed(live, cli, site):
    live.add_settings(f'[portals.mistyped]\nurl = "{site.url}/nowhere/data.json"')
    site.routes.clear()
    cli("raw", "harvest", "mistyped", exit_code=1)
    live.check("openarg/overview", "no_portal_has_a_problem", passed=False, says="mistyped")
    [row] = (
        row
        for row in rows_of(live.materialization("openarg/overview"), "portals")
        if row["portal"] == "mistyped"
    )
    assert "catalogue_was_read" in row["failing checks"]
    cli("raw", "remove", "mistyped", "--apply")
    eventually(lambda: not live.instance.has_dynamic_partition("portal", "mistyped"))

    live.instance.add_dynamic_partitions("portal", ["caba"])
    run = live.materialize(RAW_TABLES, partition="caba")
    assert "run `civiclake raw harvest caba`" in live.failure(run)


@pytest.mark.exhaustive
def test_a_terminated_harvest_stays_stopped(live, cli, site):
    asked, released = threading.Event(), threading.Event()

    def slowly(request):
        asked.set()
        released.wait()
        request.file(CSV)

    site.publish("a", slowly)
    live.add_settings(f'[portals.slow]\nurl = "{site.url}"')
    run = live.launch("harvest_portal", partition="slow", wait=False)
    eventually(asked.is_set)
    live.graphql(TERMINATE, id=run.run_id)
    assert live.finished(run).status is dg.DagsterRunStatus.CANCELED
    released.set()

    def last_tick():
        [state] = (
            each
            for each in live.instance.all_instigator_state()
            if each.instigator_name == "portal_backlog"
        )
        [tick] = live.instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)
        return tick.skip_reason or ""

    eventually(lambda: "slow: its harvest was terminated" in last_tick())
    assert live.instance.get_run_ids(dg.RunsFilter(tags={"dagster/partition": "slow"})) == [
        run.run_id
    ]
    assert cli("raw", "harvest", "slow", "--json").json["landed"] == 1
