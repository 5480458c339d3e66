import dagster as dg
import pytest

from catalog_layout.defs.history import DATA_VERSION_TAG
from civiclake.definitions import build_definitions
from civiclake.resources import HomeRawLayer
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from openarg_assets.defs.keys import CATALOGUE, HEAVY_TABLES, OVERVIEW, RAW_TABLES
from openarg_assets.health.checks import CHECKS
from openarg_assets.portals.portal import Portal
from tests.asset_checks import execute_all, rows_of, shown_check
from tests.openarg_assets.ckan_portal import CSV, CkanPortal


class Portals(Runner):
    def definitions(self):
        home = self.home.reopened()
        return build_definitions(
            home, {"raw_layer": HomeRawLayer(home=home, resources_per_batch=3)}
        )

    def scheduled(self):
        defs = self.definitions()
        with dg.build_schedule_context(
            self.instance, resources=defs.resources, repository_def=defs.get_repository_def()
        ) as context:
            tick = defs.resolve_schedule_def("harvest_portals_daily").evaluate_tick(context)
        return [request.partition_key for request in tick.run_requests]

    def harvest(self, **options):
        self.scheduled()
        return self.run_job("harvest_portal", partition_key="city", **options)

    def replay(self):
        self.run_sensor("replay_changes")

    def failing(self, portal="city"):
        """Every check must have a result to show."""
        shown = {}
        for check in CHECKS:
            asset = "catalogue" if check.name == "catalogue_was_read" else "raw_tables"
            shown[check.name] = shown_check(self.instance, f"openarg/{asset}", check.name, portal)
        return {name: check.description for name, check in shown.items() if not check.passed}

    def latest(self, asset):
        return self.instance.get_latest_materialization_event(asset).asset_materialization


@pytest.fixture
def site():
    with CkanPortal() as site:
        yield site


@pytest.fixture
def portals(postgres_url, home, site, monkeypatch):
    monkeypatch.setenv("OPENARG_HEAVY_ROUTE_BYTES", "1000")
    home.save_entries("portals", {"city": Portal(url=site.url)})
    with open_instance(home) as instance:
        yield Portals(home, instance)


def outcomes(result):
    batch = result.get_asset_materialization_events()[-1].materialization
    return {row["resource"]: row["outcome"] for row in rows_of(batch, "outcomes")}


def test_a_portal_is_landed_in_batches_and_each_run_counts_all_its_failures(site, portals):
    site.publish("a")
    site.publish("b", b"<html>Ingresar</html>")
    site.publish("c", CSV + b"Este,7\n" * 200)
    site.publish("d")
    first = portals.harvest()
    assert outcomes(first) == {"city::a": "landed", "city::b": "failed", "city::c": "deferred"}

    batch, heavy = portals.run_sensor("portal_backlog")
    assert (outcomes(batch), outcomes(heavy)) == ({"city::d": "landed"}, {"city::c": "landed"})
    assert heavy.dagster_run.tags["dagster-celery/queue"] == "heavy"
    assert portals.failing().keys() == {"no_failed_resources"}
    assert portals.run_sensor("portal_backlog") == []

    portals.run_job("land_portal_batch", partition_key="city")
    idle = portals.latest(RAW_TABLES)
    assert (idle.metadata["landed"].value, idle.metadata["failed"].value) == (0, 1)
    assert [row["identity"] for row in rows_of(idle, "failed_resources")] == ["city::b"]
    portals.replay()
    portals.replay()  # The overview waits for a tick that finds nothing new.
    [row] = rows_of(portals.latest(OVERVIEW), "portals")
    assert (row["portal"], row["tables"], row["failed"]) == ("city", 3, 1)


def test_an_outage_shows_in_every_list_and_ends_with_a_harvest_by_hand(site, portals, cli):
    site.publish("a", b"<html>Ingresar</html>")
    portals.harvest()
    routes = dict(site.routes)
    site.routes.clear()
    assert not portals.harvest(expect_failure=True).success
    assert portals.failing().keys() == {"catalogue_was_read", "no_failed_resources"}
    execute_all(portals, "openarg/raw_tables")
    assert "found no catalog" in portals.failing()["catalogue_was_read"]

    site.routes.update(routes)
    site.publish("a")
    cli("raw", "harvest", "city")
    portals.replay()
    assert portals.failing() == {}


def test_a_held_version_fails_a_check_until_it_is_promoted(site, portals, cli):
    site.publish("a", CSV + b"Este,7\n" * 20)
    portals.harvest()
    site.publish("a")
    portals.harvest()
    assert "civiclake raw promote city::a 2" in portals.failing()["no_held_versions"]
    cli("raw", "promote", "city::a", "2")
    portals.replay()
    assert portals.failing() == {}


def test_a_portal_landed_by_hand_is_shown_until_it_is_removed(portals, cli, tmp_path):
    (tmp_path / "wells.csv").write_bytes(CSV)
    cli("raw", "land", tmp_path / "wells.csv", "--portal", "hand", "--id", "wells")
    portals.replay()
    assert portals.failing("hand") == {}
    for asset in (CATALOGUE, RAW_TABLES, HEAVY_TABLES):
        assert portals.instance.get_materialized_partitions(asset) == {"hand"}
    assert portals.scheduled() == ["city", "hand"]

    cli("raw", "remove", "hand", "--apply")
    portals.replay()
    assert portals.instance.get_dynamic_partitions("portal") == ["city"]
    assert portals.latest(RAW_TABLES).metadata["dagster/partition_row_count"].value == 0


def test_a_page_changes_with_what_is_stored_and_its_data_version_with_the_live_tables(
    site, portals, cli, home
):
    def page():
        portals.replay()
        event = portals.latest(RAW_TABLES)
        [table] = rows_of(event, "live_tables")
        return table["stored_versions"], event.metadata["held"].value, event.tags[DATA_VERSION_TAG]

    for rows in (20, 21):
        site.publish("a", CSV + b"Este,7\n" * rows)
        cli("raw", "harvest", "city")
    *_, version = page()
    cli("raw", "cleanup", "--keep-last", 1, "--soak-days", 0, "--apply")
    assert page() == (1, 0, version)
    site.publish("a")
    cli("raw", "harvest", "city")
    assert page() == (2, 1, version)
