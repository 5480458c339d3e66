"""A daemon and its workers, which share a local Redis, Postgres and S3, and no folder."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import dagster as dg
import psutil
import psycopg
import pytest
from dagster_graphql import DagsterGraphQLClient

from catalog_layout.backends.sql_catalog import POSTGRES_SCHEMA
from catalog_layout.defs.history import runs_under_way
from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.processes import stop_everything
from tests.hospital_lakehouse.defs.samples import NEWER, drop, files_in
from tests.openarg_assets.ckan_portal import CkanPortal
from tests.strict_aws import strict_aws
from tests.ui import eventually, free_port

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:gql"),
    pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not on PATH"),
]

SETTINGS = '[portals.city]\nurl = "{url}"\n[size_caps]\nheavy = 1000\n'
MART = "SELECT sum(pozos) AS pozos FROM live_tables_by_pattern('city::*')"
HEAVY_CSV = b"barrio,pozos\n" + b"Centro,1\n" * 500
RATES = "SELECT * EXCLUDE (run_id) FROM hospital.stg_payer_rate ORDER BY ALL"
# In a mount namespace of its own, a process finds its machine's folder as `own`, and no other's.
ALONE = 'mount --bind "machines/$0" own && mount -t tmpfs -o ro none machines && exec "$@"'


class Machines(ExitStack):
    def __init__(self, folder, portal):
        super().__init__()
        self._folder, self._portal = folder, portal
        (folder / "own").mkdir()

    def home(self, name):
        return Home(self._folder / "machines" / name / name, os.environ)

    def log(self, name):
        return (self._folder / "machines" / name / "log").read_text()

    def start(self, name, *arguments, ready):
        home = self.home(name)
        home.lay_out()
        home.settings_file.write_text(SETTINGS.format(url=self._portal.url))
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", ALONE, name]
        command += [sys.executable, "-m", "civiclake", *map(str, arguments)]
        log = self.enter_context((home.path.parent / "log").open("w"))
        variables = os.environ | {"CIVICLAKE_HOME": f"own/{name}"}
        process = subprocess.Popen(command, cwd=self._folder, env=variables, stdout=log, stderr=log)
        self.callback(kill, process)
        eventually(lambda: ready in self.log(name) or process.poll() is not None)
        assert process.poll() is None, self.log(name)
        return process

    def worker(self, name, *options):
        return self.start(name, "worker", *options, ready=" ready.")


def kill(process):
    """As a power cut does: the process and all its children, with no warning."""
    if process.poll() is None:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@pytest.fixture
def redis_url(tmp_path):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        yield f"redis://127.0.0.1:{port}/0"
        server.terminate()


@pytest.fixture
def machines(cli, redis_url, private_postgres, tmp_path, monkeypatch):
    """The test's own command line uses the shared stores too."""
    with strict_aws() as aws, CkanPortal() as portal, ExitStack() as stack:
        portal.publish("light")
        portal.publish("heavy", HEAVY_CSV)
        shared = {
            "CIVICLAKE_BROKER_URL": redis_url,
            "CIVICLAKE_POSTGRES_URL": private_postgres.start(),
            "CIVICLAKE_CATALOG": "postgres",
            "CIVICLAKE_FILES": aws.new_bucket(),
        }
        for name, value in (aws.environment | shared).items():
            monkeypatch.setenv(name, value)
        machines = stack.enter_context(Machines(tmp_path, portal))
        yield machines
        stop_everything(machines.home("daemon"))


def statuses(instance, job):
    return [run.status.value for run in instance.get_runs(dg.RunsFilter(job_name=job))][::-1]


def is_waiting_to_commit(db):
    waiters = "SELECT FROM pg_locks WHERE NOT granted AND objid = hashtext(%s)::oid"
    return db.execute(waiters, [POSTGRES_SCHEMA]).rowcount


def test_workers_do_the_work_and_a_killed_ones_run_is_retried(machines, cli, tmp_path):
    port = free_port()
    machines.start("daemon", "up", "--port", port, ready="The UI is at")
    daemon = machines.home("daemon")
    instance = machines.enter_context(open_instance(Home.from_environment()))
    eventually(lambda: instance.get_dynamic_partitions("portal"))

    # One worker dies between taking a run and starting it, held there by reading a pipe.
    doomed = machines.worker("doomed")
    eventually(lambda: statuses(instance, "refresh_portal_overview") == ["SUCCESS"])
    eventually(lambda: not runs_under_way(instance))  # or it would die with one of these
    pipe = machines.home("doomed").settings_file
    pipe.unlink()
    os.mkfifo(pipe)
    bearer = {"Authorization": f"Bearer {daemon.ui_token()}"}
    DagsterGraphQLClient("127.0.0.1", port, headers=bearer).submit_job_execution(
        "harvest_portal", tags={"dagster/partition": "city"}
    )
    with pipe.open("w"):
        kill(doomed)
    light = machines.worker("light")
    eventually(lambda: statuses(instance, "harvest_portal") == ["FAILURE", "SUCCESS"])
    eventually(lambda: statuses(instance, "land_heavy_files") == ["STARTING"])
    unserved = dg.RunsFilter(tags={"no_worker_until_you_start": "civiclake worker --queue heavy"})
    eventually(lambda: instance.get_runs_count(unserved))

    # Another dies with a hospital's files on S3, and their commit to the catalog still to come.
    with psycopg.connect(daemon.postgres_url(), autocommit=True) as db, daemon.lake() as lake:
        db.execute("SELECT pg_advisory_lock(hashtext(%s))", [POSTGRES_SCHEMA])
        drop(daemon.inbox / "hospital", "alder/prices.json", NEWER)
        eventually(lambda: is_waiting_to_commit(db))
        assert any(file.key.endswith(".parquet") for file in lake.storage.list("hospital"))
        assert statuses(instance, "land_heavy_files") == ["STARTING"]
        kill(light)
    assert cli("hospital", "verify", "--json").json == []

    machines.worker("large", "--queue", "heavy", "--queue", "dagster")
    eventually(lambda: statuses(instance, "load_hospital_file") == ["FAILURE", "SUCCESS"])
    eventually(lambda: statuses(instance, "land_heavy_files") == ["SUCCESS"])
    for name in ("large", "daemon"):
        (machines.home(name).marts / "wells.sql").write_text(MART)
    marts = dg.RunsFilter(tags={"civiclake/mart": "wells"}, statuses=[dg.DagsterRunStatus.SUCCESS])
    eventually(lambda: instance.get_runs_count(marts))
    market = dg.AssetKey(["hospital", "mart_price_level"])
    eventually(lambda: instance.get_latest_materialization_event(market), seconds=300)

    wells = [{"pozos": 3 + 5 + 500}]
    assert cli("raw", "sql", "SELECT pozos FROM mart.wells", "--json").json == wells
    assert cli("sql", "FROM openarg_catalog.result_clean_wells", "--json").json == wells
    assert len(cli("hospital", "verify", "--json").json) == 1
    assert cli("catalog", "check", "--json").json == []
    assert files_in(daemon.inbox) == []
    alone = {"env": {"CIVICLAKE_HOME": str(tmp_path / "alone")}}
    cli.process("hospital", "ingest", NEWER, "--publisher", "alder", **alone)
    rates = cli("sql", RATES, "--json").json
    assert rates
    assert rates == cli.process("sql", RATES, "--json", **alone).json
