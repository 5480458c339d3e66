"""One home under one `civiclake up`, shared by every test in this folder. Use your own names."""

import os
from pathlib import Path

import dagster as dg
import pytest

from catalog_layout.defs.history import latest_materialization
from civiclake.home import Home
from civiclake.services.instance import open_instance
from tests.asset_checks import shown_check
from tests.ui import eventually, running_up

FOLDER = Path(__file__).parent
LAUNCH = """
mutation ($parameters: ExecutionParams!) {
  launchRun(executionParams: $parameters) {
    ... on LaunchRunSuccess { run { id } }
    ... on RunConfigValidationInvalid { errors { message } }
    ... on Error { message }
  }
}
"""
ASSET = "query ($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { __typename } }"
CHECKS = """
query ($keys: [AssetKeyInput!]) {
  assetNodes(assetKeys: $keys) {
    assetChecksOrError { ... on AssetChecks { checks { name assetKey { path } } } }
  }
}
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == FOLDER:
            item.add_marker(pytest.mark.xdist_group("daemon"))


class Live:
    """What a user does and sees in the UI. Whatever reads waits until its answer is there."""

    def __init__(self, home, instance, up):
        self.home, self.instance, self.up, self.graphql = home, instance, up, up.graphql

    def add_settings(self, text):
        with self.home.settings_file.open("a") as file:
            file.write(f"\n{text}\n")

    def wait_for_asset(self, asset):
        def answer():
            return self.graphql(ASSET, key=_key(asset))["assetNodeOrError"]["__typename"]

        eventually(lambda: answer() == "AssetNode")

    def check(self, asset, name, partition=None, *, passed=None, says=""):
        def found():
            check = shown_check(self.instance, asset, name, partition)
            is_it = check and passed in (None, check.passed) and says in check.description
            return check if is_it else None

        return eventually(found)

    def materialization(self, asset, partition=None, where=lambda event: True):
        def found():
            key = dg.AssetKey.from_user_string(asset)
            record = latest_materialization(self.instance, key, partition)
            return record and where(record.asset_materialization) and record.asset_materialization

        return eventually(found)

    def materialize(self, *assets, **options):
        """With their checks, as the UI's button does. The options are those of `launch`."""
        keys = list(map(_key, assets))
        nodes = self.graphql(CHECKS, keys=keys)["assetNodes"]
        checks = [check for node in nodes for check in node["assetChecksOrError"]["checks"]]
        selection = {"assetSelection": keys, "assetCheckSelection": checks}
        return self.launch("__ASSET_JOB", selection=selection, **options)

    def launch(self, job, *, partition=None, config=None, selection=None, wait=True):
        if partition:
            eventually(lambda: self._has_partition(partition))
        where = {"repositoryLocationName": "civiclake", "repositoryName": "__repository__"}
        tags = [{"key": "dagster/partition", "value": partition}] if partition else []
        parameters = {
            "selector": {**where, "jobName": job, **(selection or {})},
            "runConfigData": config or {},
            "executionMetadata": {"tags": tags},
        }
        launched = self.graphql(LAUNCH, parameters=parameters)["launchRun"]
        assert "run" in launched, launched
        run = self.instance.get_run_by_id(launched["run"]["id"])
        return self.finished(run) if wait else run

    def finished(self, run):
        eventually(lambda: self.instance.get_run_by_id(run.run_id).is_finished)
        return self.instance.get_run_by_id(run.run_id)

    def failure(self, run):
        failures = self.instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE)
        return "".join(each.dagster_event.step_failure_data.error.message for each in failures)

    def _has_partition(self, name):
        return any(self.instance.has_dynamic_partition(of, name) for of in ("publisher", "portal"))


def _key(asset):
    return {"path": asset.split("/")}


@pytest.fixture(scope="package")
def live(tmp_path_factory, new_database):
    folder = tmp_path_factory.mktemp("daemon")
    variables = {"CIVICLAKE_HOME": str(folder / "home"), "CIVICLAKE_POSTGRES_URL": new_database()}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        home = Home.from_environment()
        home.settings_file.write_text("iceberg = true\n")
        home.lay_out()
        hurried = os.environ | {"PYTHONPATH": str(FOLDER / "hurried")}
        hurried["DAGSTER_GRPC_TIMEOUT_SECONDS"] = "300"  # A busy machine starts a run slowly.
        with open_instance(home) as instance, running_up(home, folder / "up.log", hurried) as up:
            yield Live(home, instance, up)


@pytest.fixture
def home(live):
    return live.home.reopened()
