"""A link's secret reaches its server, and nothing that is recorded or printed."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.harness.release import release_variables
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner
from hospital_lakehouse.defs.keys import DOWNLOAD
from openarg_assets.defs.keys import PORTALS
from tests.hospital_lakehouse.sources.examples import JANUARY, dollars
from tests.openarg_assets.ckan_portal import CSV, CkanPortal


@pytest.fixture
def runner(postgres_url, home):
    with open_instance(home) as instance:
        yield Runner(home, instance)


def guarded(content):
    return lambda request: request.file(content) if "s3cret" in request.path else request.reply(403)


def test_dagster_fetches_signed_links_and_keeps_no_secret(runner, home, capfd):
    with CkanPortal() as site:
        elm, gone = site.serve("/elm", guarded(JANUARY)), f"{site.url}/gone"
        urls = {"elm": {"url": f"{elm}?sig=s3cret"}, "oak": {"url": f"{gone}?sig=s3cret"}}
        home.save_entries("hospitals", urls)
        runner.run_job("fetch_hospital_files")
        runner.materialize([DOWNLOAD], partition_key="oak", expect_failure=True)

        site.publish("a", guarded(CSV), url=f"{site.url}/files/a?token=s3cret")
        site.publish("b", url=f"{gone}?token=s3cret")
        portals = {"city": {"url": site.url}, "down": {"url": f"{gone}.json?api_key=s3cret"}}
        home.reopened().save_entries("portals", portals)
        runner.instance.add_dynamic_partitions(PORTALS.name, list(portals))
        runner.run_job("harvest_portal", partition_key="city")
        runner.run_job("harvest_portal", partition_key="down", expect_failure=True)
        assert (site.bodies_sent(), dollars(home.path)) == (["a?token=s3cret"], [100])

    runs = runner.instance.get_runs()
    recorded = repr([runs, [runner.instance.all_logs(run.run_id) for run in runs]])
    assert "sig=REDACTED" in recorded and "api_key=REDACTED" in recorded
    assert "s3cret" not in recorded + "".join(capfd.readouterr())


def test_a_link_in_a_catalogs_titles_and_ids_loses_its_secret(postgres_url, cli):
    with CkanPortal() as site:
        links = [f"{site.serve(f'/{name}', guarded(CSV))}?sig=s3cret" for name in "ab"]
        dataset = {
            "identifier": f"{site.url}/wells?token=s3cret",
            "description": f"From {links[0]}, daily",
            "distribution": [{"identifier": x, "title": x, "downloadURL": x} for x in links],
        }
        catalog = site.serve("/data.json", json.dumps({"dataset": [dataset]}).encode())
        harvest = cli("raw", "harvest", catalog, "--id", "city", "--kind", "dcat", "--json")
    assert harvest.json["landed"] == 2
    stored = cli("raw", "sql", "TABLE cached_datasets", "--json").stdout
    assert "sig=REDACTED" in stored
    assert "s3cret" not in harvest.stdout + stored


@pytest.mark.parametrize("link", ["ftp://me:s3cret@127.0.0.1/a", "127.0.0.1/a?sig=s3cret"])
@pytest.mark.parametrize(
    "command",
    ["raw land --portal p --id a", "hospital ingest --publisher a", "hospital benchmark add"],
)
def test_a_mistyped_link_is_refused_without_its_secret(postgres_url, cli, command, link):
    assert "s3cret" not in cli(*command.split(), link, exit_code=1).stderr


def test_a_rebuild_drops_the_secrets_that_the_last_release_stored(written_by_release, home, cli):
    with CkanPortal() as site:
        link = f"{site.serve('/elm', guarded(JANUARY))}?sig=s3cret"
        subprocess.run(
            [sys.executable, "-m", "civiclake", "hospital", "ingest", link, "--publisher", "elm"],
            env=os.environ | release_variables(written_by_release / "source"),
            check=True,
        )

    def holders():
        files = [path for path in home.path.rglob("*") if path.is_file()]
        return [path for path in files if b"s3cret" in path.read_bytes()]

    assert holders()
    assert "/elm?sig=REDACTED" in cli("hospital", "remove", "elm").stdout
    cli("hospital", "rebuild")
    cli("hospital", "cleanup", "--soak-days", "0", "--apply")
    assert "s3cret" not in cli("sql", "FROM hospital.hospital_file", "--json").stdout
    assert (holders(), dollars(home.path)) == ([], [100])
