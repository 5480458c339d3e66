"""What an earlier release stored opens whole, and can be worked on."""

import json
import re

import dagster as dg
import pytest

from benchmarks.harness.release import RELEASES
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from hospital_lakehouse.models.declarations import models
from tests.openarg_assets.ckan_portal import CkanPortal
from tests.release.fixtures import WELLS, copy_home, written_by

PUBLISHERS = ["alder-creek", "birch-harbor", "cedar-plains", "dogwood-valley"]


def is_derived(name):
    """The market is worked out from the runs, by today's rules."""
    return name.startswith("hospital") and not name.endswith(tuple(models()))


@pytest.fixture(params=[pytest.param("0.1.0", marks=pytest.mark.exhaustive), "0.2.0"])
def release_home(request, tmp_path_factory, home):
    return copy_home(written_by(RELEASES[request.param], tmp_path_factory), home)


def rows(cli, *command):
    return json.loads(cli(*command, "--json").stdout)


def assert_kept(name, before, now):
    """Every row is there, with every column that it had. Columns may have been added."""
    columns = list(before[0]) if before else []
    then, today = (
        sorted(json.dumps([row[column] for column in columns]) for row in table)
        for table in (before, now)
    )
    assert today == then, name


def assert_lake_kept(cli, seen):
    stored = {name: table for name, table in seen["lake"].items() if not is_derived(name)}
    assert len(stored["hospital_history.hospital_file"]) == 5
    assert stored["openarg_catalog.result_clean_wells"] and stored["lab_catalog.input_clean_counts"]
    for name, before in stored.items():
        assert_kept(name, before, rows(cli, "sql", f"SELECT * FROM {name}"))


def test_the_lake_reads_the_same_also_after_its_catalog_is_rebuilt(release_home, home, cli):
    assert_lake_kept(cli, release_home)
    cli("hospital", "verify")
    cli("catalog", "check")
    for file in home.path.glob("catalog.sqlite*"):
        file.unlink()
    cli("catalog", "rebuild", "--apply")
    assert_lake_kept(cli, release_home)


def test_the_hospitals_answer_and_can_be_rebuilt(release_home, cli):
    cli("hospital", "market")
    for name in filter(is_derived, release_home["lake"]):
        cli("sql", f"SELECT * FROM {name}")
    compared = cli("hospital", "compare", "70551", "--json").stdout
    assert [publisher for publisher in PUBLISHERS if publisher in compared] == PUBLISHERS
    cli("hospital", "changes", "alder-creek")
    cli("hospital", "findings")
    cli("hospital", "rebuild")
    cli("hospital", "verify")
    counts = "SELECT publisher_id, source_file_id, payer_rate_count FROM hospital.hospital_file"
    assert_kept(counts, rows(cli, "sql", counts), release_home["lake"]["hospital.hospital_file"])


def test_the_raw_layer_reads_the_same_and_takes_a_new_version(release_home, home, cli):
    assert len(release_home["versions"]) == 3
    assert_kept("versions", release_home["versions"], rows(cli, "raw", "versions"))
    for name, before in release_home["postgres"].items():
        assert_kept(name, before, rows(cli, "raw", "sql", f"SELECT * FROM {name}"))

    with CkanPortal() as site:
        site.publish("wells", WELLS + b"Oeste,4\n")
        moved = re.sub(r"http://127.0.0.1:\d+", site.url, home.settings_file.read_text())
        home.settings_file.write_text(moved)
        cli("raw", "harvest", "city")
    [live] = rows(cli, "raw", "versions", "city::wells", "--live")
    assert (live["version"], live["rows"]) == (3, 4)
    cli("raw", "marts")
    total = "SELECT sum(pozos) AS pozos FROM openarg_catalog.result_clean_wells"
    assert rows(cli, "sql", total) == [{"pozos": 20}]


def test_dagster_keeps_its_history_and_runs_on(release_home, home):
    history = release_home["dagster"]
    with open_instance(home) as instance:
        assert instance.get_run_by_id(history["run_id"]).is_success
        assert len(instance.all_logs(history["run_id"])) == history["events"]
        rates = dg.AssetKey(["hospital", "stg_payer_rate"])
        assert instance.get_materialized_partitions(rates) == {"birch-harbor"}
        Runner(home, instance).run_job("load_hospital_file", partition_key="birch-harbor")
