"""What the UI says of hospitals is what the command line says, in red and in green."""

import re

import dagster as dg
import pytest
import yaml

from civiclake.services.runner import Runner
from hospital_lakehouse.defs.keys import LOAD_JOB, add_publishers
from tests.asset_checks import rows_of
from tests.hospital_lakehouse.defs.samples import NEWER, ONE_BAD_RATE, drop
from tests.hospital_lakehouse.sources.examples import price_file
from tests.ui import eventually
from tests.web_server import WebServer

BACKFILL = """
mutation ($assets: [AssetKeyInput!], $partitions: [String!]) {
  launchPartitionBackfill(backfillParams: {assetSelection: $assets, partitionNames: $partitions}) {
    ... on LaunchBackfillSuccess { backfillId }
  }
}
"""
FAILED_PARTITIONS = """
{ assetNodeOrError(assetKey: {path: ["hospital", "stg_payer_rate"]}) { ... on AssetNode {
  assetPartitionStatuses { ... on DefaultPartitionStatuses { failedPartitions } }
} } }
"""
# As the UI sends it.
REEXECUTE = """
mutation ($executionParams: ExecutionParams, $reexecutionParams: ReexecutionParams) {
  launchPipelineReexecution(
    executionParams: $executionParams, reexecutionParams: $reexecutionParams
  ) { ... on LaunchRunSuccess { run { id } } }
}
"""
ACCEPTED = ("hospital/source_file", "file_accepted")
TERMINATE = """
mutation ($run: String!) {
  terminateRun(runId: $run, terminatePolicy: MARK_AS_CANCELED_IMMEDIATELY) { __typename }
}
"""


def ingest(cli, home, publisher, content, *options, exit_code=0):
    file = drop(home.path, f"{publisher}.json", content)
    return cli("hospital", "ingest", file, "--publisher", publisher, *options, exit_code=exit_code)


def runs_of(live, publisher):
    return live.instance.get_runs(dg.RunsFilter(tags={"dagster/partition": publisher}))


def reexecute(live, run):
    asked = {"parentRunId": run.run_id, "strategy": "ALL_STEPS"}
    [launched] = live.graphql(REEXECUTE, reexecutionParams=asked).values()
    return live.finished(live.instance.get_run_by_id(launched["run"]["id"]))


def test_the_overview_and_the_list_name_each_hospitals_failing_checks(live, cli, home):
    ingest(cli, home, "shrunk", price_file(*range(1, 101)))
    ingest(cli, home, "shrunk", price_file(1, 2, 3, updated="2026-06-01"), "--replace")
    ingest(cli, home, "whole", NEWER)
    ingest(cli, home, "torn", NEWER)
    live.check("hospital/catalog_registration", "run_is_intact", "torn", passed=True)
    next((home.path / "files").glob("hospital/*/stg_payer_rate/*=torn/**/*.parquet")).unlink()
    cli("hospital", "add", "fileless", "--max-rejected", "0.05")

    def shown(event):
        rows = rows_of(event, "hospitals") if "hospitals" in event.metadata else []
        return {row["publisher"]: row["failing checks"] for row in rows}

    event = live.materialization("hospital/overview", where=lambda each: "fileless" in shown(each))
    listed = {row["publisher_id"]: row for row in cli("hospital", "list", "--json").json}
    expected = {"shrunk": "rates_kept", "torn": "run_is_intact", "fileless": "file_accepted"}
    for name, check in expected.items():
        assert check in listed[name]["failing_checks"]
        assert shown(event)[name] == "; ".join(listed[name]["failing_checks"])
    assert (shown(event)["whole"], listed["whole"]["problem"]) == ("", None)
    assert "97% are lost" in listed["shrunk"]["problem"]
    live.check("hospital/overview", "no_hospital_has_a_problem", passed=False)
    live.check("hospital/catalog_registration", "run_is_intact", "torn", says="is missing")
    cli("hospital", "rebuild", "torn")
    live.check("hospital/catalog_registration", "run_is_intact", "torn", passed=True)


def test_a_download_whose_file_is_refused_fails(live, cli):
    with WebServer() as site:
        cli("hospital", "add", "negative", site.serve("/prices.json", price_file(5, -1)))
        run = live.materialize("hospital/download", partition="negative")
    assert run.is_failure
    url = ("hospital/publisher_url", "download_succeeded", "negative")
    live.check(*url, passed=False, says="gave a file that was refused")


@pytest.mark.exhaustive
def test_a_backfill_with_a_refused_file_fails_and_so_does_its_partition(live, cli, home):
    ingest(cli, home, "mixed", price_file(5))
    live.materialization("hospital/catalog_registration", "mixed")
    ingest(cli, home, "mixed", price_file(5, -1, updated="2026-06-01"), exit_code=1)
    assets = [{"path": ["hospital", "stg_payer_rate"]}]
    [launched] = live.graphql(BACKFILL, assets=assets, partitions=["mixed"]).values()

    def ended():
        backfill = live.instance.get_backfill(launched["backfillId"])
        return backfill.status.name != "REQUESTED" and backfill.status.name

    assert eventually(ended) == "COMPLETED_FAILED"
    live.check(*ACCEPTED, "mixed", passed=False)
    [node] = live.graphql(FAILED_PARTITIONS).values()
    assert "mixed" in node["assetPartitionStatuses"]["failedPartitions"]

    ingest(cli, home, "sound", price_file(5))
    assert "mixed" in live.check(*ACCEPTED, "sound", passed=True).description


@pytest.mark.exhaustive
def test_reexecuting_an_old_green_run_keeps_a_newer_refusal(live, cli, home):
    drop(home.inbox, "hospital/again/prices.json", price_file(5))
    green = live.finished(eventually(lambda: runs_of(live, "again"))[0])
    assert green.is_success
    ingest(cli, home, "again", price_file(5, -1, updated="2026-06-01"), exit_code=1)
    live.check(*ACCEPTED, "again", passed=False, says="again.json")
    assert reexecute(live, green).is_success
    live.check(*ACCEPTED, "again", passed=False, says="again.json")


@pytest.mark.exhaustive
def test_a_refusals_yaml_loads_the_file_and_the_share_stays_accepted(live, cli, home):
    """The failed run is made as the demo's is, outside the daemon."""
    ingest(cli, home, "lenient", ONE_BAD_RATE, exit_code=1)
    add_publishers(live.instance, ["lenient"])
    runner = Runner(home, live.instance)
    failed = runner.run_job(LOAD_JOB, partition_key="lenient", expect_failure=True).dagster_run
    again = reexecute(live, failed)
    assert (again.is_failure, again.parent_run_id) == (True, failed.run_id)

    config = yaml.safe_load(re.search("The run config is: (.*)", live.failure(again))[1])
    assert live.launch(LOAD_JOB, partition="lenient", config=config).is_success
    drop(home.inbox, "hospital/lenient/same.csv", ONE_BAD_RATE)
    eventually(lambda: len(runs_of(live, "lenient")) == 4)
    assert live.finished(runs_of(live, "lenient")[0]).is_success
    live.check(*ACCEPTED, "lenient", passed=True)


@pytest.mark.exhaustive
def test_a_canceled_inbox_run_says_so_beside_its_file(live, home):
    drop(home.inbox, "hospital/canceled/prices.json", price_file(5))
    run = eventually(lambda: runs_of(live, "canceled"))[0]
    live.graphql(TERMINATE, run=run.run_id)
    [why] = eventually(lambda: list(home.inbox.glob("hospital/_refused/*.why.txt")))
    eventually(lambda: "was canceled" in why.read_text())


@pytest.mark.exhaustive
def test_the_removal_of_replaced_runs_is_a_dry_run_by_hand(live, cli, home):
    for day in ("2026-03-01", "2026-04-01"):
        ingest(cli, home, "rebuilt", price_file(5), "--as-of", day)
    at_once = {"ops": {"remove_replaced_runs": {"config": {"soak_days": 0}}}}
    assert live.launch("remove_replaced_hospital_runs", config=at_once).is_success
    assert len(cli("hospital", "verify", "rebuilt", "--json").json) == 2
