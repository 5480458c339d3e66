"""Whatever has happened to a lake, the checks in the UI agree with the command line."""

import random
from itertools import count

import dagster as dg
import pytest

from catalog_layout.defs.history import latest_materialization
from civiclake.services.instance import open_instance
from civiclake.testing import LakeUnderTest
from hospital_lakehouse.defs.checks import check_specs
from hospital_lakehouse.defs.keys import REGISTRATION, model_key
from openarg_assets.defs.keys import CATALOGUE, RAW_TABLES
from tests.asset_checks import shown_check
from tests.hospital_lakehouse.defs.samples import drop
from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE, price_file
from tests.openarg_assets.ckan_portal import CSV, CkanPortal

STEPS = 12
PRICE_FILES = {
    "january": JANUARY,
    "june": JUNE,
    "negative": price_file(5, -1, updated="2026-09-01"),
    "cut": JUNE[:-20],
    "another hospital": price_file(7, name="Oak Clinic", updated="2026-10-01"),
}
TABLES = [CSV + b"Este,7\n" * 20, CSV + b"Oeste,9\n" * 20, CSV, b"<html>Ingresar</html>"]


class History:
    def __init__(self, lake, cli, site, seed):
        self.lake, self.cli, self.site, self.random = lake, cli, site, random.Random(seed)
        self.names = (f"prices-{number}.json" for number in count())

    def play(self):
        actions = self.random.sample(self.ACTIONS * 2, STEPS)
        for action in actions:
            print(action.__name__)
            action(self)
            self.lake.run_sensor(self.SENSOR)
            assert self.in_dagster() == self.on_the_command_line()

    def passes(self, asset, name, partition):
        """None if the UI has no result to show."""
        check = shown_check(self.lake.instance, asset, name, partition)
        return check and check.passed


class HospitalHistory(History):
    SENSOR = "replay_changes"

    def start(self):
        self.cli("hospital", "add", "elm", self.site.serve("/elm", JANUARY))
        self.cli("hospital", "fetch")
        self.lake.run_sensor(self.SENSOR)

    def any_file(self):
        return PRICE_FILES[self.random.choice(list(PRICE_FILES))]

    def ingest(self):
        file = drop(self.lake.home.path, next(self.names), self.any_file())
        self.cli("hospital", "ingest", file, "--publisher", "elm", exit_code=None)

    def drop_in_inbox(self):
        drop(self.lake.home.inbox, f"hospital/elm/{next(self.names)}", self.any_file())
        for _ in range(3):
            self.lake.run_sensor("hospital_inbox", expect_failure=True)

    def publish(self):
        self.site.serve("/elm", self.any_file())
        self.fetch()

    def outage(self):
        self.site.routes.pop("/elm", None)
        self.fetch()

    def fetch(self):
        run = self.random.choice(
            [
                lambda: None,
                lambda: self.lake.run_job("fetch_hospital_files", expect_failure=True),
                lambda: self.materialize("hospital/download"),
            ]
        )()
        # Nothing has changed since, so the command meets what the run met.
        has_succeeded = self.cli("hospital", "fetch", exit_code=None).exit_code == 0
        assert run is None or run.success == has_succeeded

    def backfill(self):
        run = self.materialize(dg.AssetSelection.assets(REGISTRATION).upstream())
        assert run.success == self.passes_on_the_command_line("file_accepted", "download_succeeded")

    def materialize_a_model(self):
        run = self.materialize("hospital/stg_charge_item")
        assert run.success == self.passes_on_the_command_line("file_accepted")

    def passes_on_the_command_line(self, *checks):
        return self.on_the_command_line()["failing"].isdisjoint(checks)

    def remove_the_current_file(self):
        for (digest,) in self.lake.sql("SELECT source_file_id FROM hospital.hospital_file"):
            self.cli("hospital", "remove", "elm", "--file", digest, "--apply")

    def materialize(self, selection):
        run = self.lake.materialize(selection, partition_key="elm", expect_failure=True)
        assert run.success or not run.get_asset_materialization_events()
        return run

    ACTIONS = (
        *(ingest, ingest, drop_in_inbox, publish, outage),
        *(backfill, materialize_a_model, remove_the_current_file),
    )

    def in_dagster(self):
        checks = [spec.key for spec in check_specs()]
        shown = {
            key: self.passes(key.asset_key.to_user_string(), key.name, "elm") for key in checks
        }
        assert None not in shown.values(), shown
        rates = latest_materialization(self.lake.instance, model_key("stg_payer_rate"), "elm")
        return {
            "rates": rates.asset_materialization.metadata["dagster/partition_row_count"].value,
            "failing": {key.name for key, passed in shown.items() if not passed},
        }

    def on_the_command_line(self):
        [row] = self.cli("hospital", "list", "--json").json
        return {"rates": row["rates"] or 0, "failing": set(row["failing_checks"])}


class PortalHistory(History):
    SENSOR = "replay_changes"

    def start(self):
        self.site.publish("a", TABLES[0])
        self.catalogue = dict(self.site.routes)
        self.cli("raw", "harvest", self.site.url, "--id", "city")
        self.lake.run_sensor(self.SENSOR)

    def publish(self):
        self.site.routes.update(self.catalogue | self.site.routes)
        self.site.publish(self.random.choice("ab"), self.random.choice(TABLES))
        self.harvest()

    def outage(self):
        self.catalogue |= self.site.routes
        self.site.routes.clear()
        self.harvest()

    def harvest(self):
        if self.random.random() < 0.5:
            self.cli("raw", "harvest", "city", exit_code=None)
        else:
            self.lake.run_job("harvest_portal", partition_key="city", expect_failure=True)

    def land_a_batch(self):
        self.lake.run_job("land_portal_batch", partition_key="city")

    def roll_back(self):
        self.cli("raw", "promote", "city::a", "1")

    ACTIONS = (publish, publish, publish, outage, harvest, land_a_batch, roll_back)

    def in_dagster(self):
        graph = self.lake.definitions().resolve_asset_graph()
        keys = [key for key in graph.asset_check_keys if key.asset_key in (CATALOGUE, RAW_TABLES)]
        shown = {
            key.name: self.passes(key.asset_key.to_user_string(), key.name, "city") for key in keys
        }
        assert None not in shown.values(), shown
        return {name for name, passed in shown.items() if not passed}

    def on_the_command_line(self):
        offences = self.cli("raw", "check", "city", "--json", exit_code=None).json
        return {offence["check"] for offence in offences}


@pytest.mark.parametrize("kind", [HospitalHistory, PortalHistory])
@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 8))]
)
def test_the_checks_agree_with_the_command_line_after_each_step(
    postgres_url, home, cli, kind, seed
):
    with CkanPortal() as site, open_instance(home) as instance:
        history = kind(LakeUnderTest(home, instance), cli, site, seed)
        history.start()
        history.play()
