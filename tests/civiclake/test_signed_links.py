"""A link's secret reaches its server, and nothing that Dagster records or prints."""

import pytest

from civiclake.runner import Runner
from civiclake.services.instance import open_instance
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
