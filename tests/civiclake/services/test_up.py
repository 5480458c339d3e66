import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dagster as dg
import httpx
import psutil
import pytest
from dagster import DagsterEventType

from civiclake.errors import SettingsError
from civiclake.home import Home
from civiclake.services.instance import open_instance
from hospital_lakehouse.defs.keys import PUBLISHERS
from tests.hospital_lakehouse.defs.samples import drop
from tests.ui import eventually, free_port

CHECKOUT = Path(__file__).parents[3]


def asset_keys(port, token=""):
    query = {"query": "{ assetNodes { assetKey { path } } }"}
    headers = {"Authorization": f"Bearer {token}".strip()}
    try:
        reply = httpx.post(
            f"http://127.0.0.1:{port}/graphql", json=query, headers=headers, trust_env=False
        )
    except httpx.TransportError:
        return set()
    return {"/".join(node["assetKey"]["path"]) for node in reply.json()["data"]["assetNodes"]}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family_of(running):
    return psutil.Process(running.process.pid).children(recursive=True)


def test_up_serves_the_graph_and_follows_edits_until_down(up, cli, home):
    with up() as running:

        def keys():
            return asset_keys(running.port, running.token)

        eventually(lambda: "openarg/raw_tables" in keys())
        assert "already up" in cli("up", exit_code=1).stderr

        home.settings_file.write_text("colour = 1")
        eventually(lambda: "unknown key `colour`" in running.log.read_text())
        (home.marts / "fresh.sql").write_text("SELECT * FROM live_table('p::a')")
        home.settings_file.write_text("")
        eventually(lambda: "openarg/mart/fresh" in keys())

        family = family_of(running)
        assert cli("down").stdout == "Stopped.\n"
        assert running.process.wait() == 0
        assert not home.embedded_postgres.is_running()
        eventually(lambda: not any(map(is_alive, family)), seconds=30)


def test_a_taken_port_is_refused_before_anything_starts(cli, home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        failed = cli("up", "--port", listener.getsockname()[1], exit_code=1)
    assert "already in use. Choose another with --port" in failed.stderr
    assert not home.embedded_postgres.is_running()


def test_the_settings_adjust_the_instance(home, postgres_url):
    home.settings_file.write_text("[dagster.concurrency.runs]\nmax_concurrent_runs = 9")
    with open_instance(home) as instance:
        queue = instance.get_concurrency_config().run_queue_config
        assert (queue.max_concurrent_runs, queue.tag_concurrency_limits[0]["value"]) == (9, "heavy")
        assert not instance.telemetry_enabled
    assert str(home.path) not in (home.dagster / "dagster.yaml").read_text()

    home.settings_file.write_text("[dagster]\ncolour = 1")
    with pytest.raises(SettingsError, match=r"\[dagster\].*colour"):
        open_instance(home.reopened())


def test_a_broker_chooses_the_celery_launcher(home, postgres_url, tmp_path):
    broker = f"redis://:secret@127.0.0.1:{free_port()}/0"
    home.settings_file.write_text(f'broker_url = "{broker}"')
    with open_instance(home) as instance:
        assert instance.run_launcher.celery.conf.broker_url == broker
    assert "secret" not in (home.dagster / "dagster.yaml").read_text()


@pytest.mark.exhaustive
def test_up_outlives_postgres_and_stops_on_ctrl_c(up, home):
    with up() as running:
        server = home.embedded_postgres
        os.kill(int((server.data / "postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        eventually(lambda: server.log.read_text().count("ready to accept connections") == 2)
        runs = running.graphql("{ runsOrError { __typename } }")
        assert runs == {"runsOrError": {"__typename": "Runs"}}

        family = family_of(running)
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait() == 0
        eventually(lambda: not any(map(is_alive, family)), seconds=5)


@pytest.mark.exhaustive
def test_what_a_killed_up_leaves_is_cleared(up, cli, home):
    with open_instance(home) as instance:
        abandoned = instance.add_run(
            dg.DagsterRun(
                "job", status=dg.DagsterRunStatus.STARTED, tags={".dagster/grpc_info": "{}"}
            )
        )
    with up() as running:
        with open_instance(home) as instance:
            assert instance.get_run_by_id(abandoned.run_id).is_failure
        family = family_of(running)
        running.process.kill()
        running.process.wait()
        assert any(map(is_alive, family))
        cli("down")
        eventually(lambda: not any(map(is_alive, family)), seconds=5)


@pytest.mark.exhaustive
def test_plain_dagster_dev_has_a_home_of_its_own(home, tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(CHECKOUT / name, tmp_path)
    port, own = free_port(), Home(tmp_path / ".dev-lake")
    home.settings_file.write_text("not even TOML")
    before = [file.name for file in home.path.iterdir()]
    command = [sys.executable, "-m", "dagster", "dev", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        try:
            eventually(lambda: "openarg/raw_tables" in asset_keys(port))
            assert own.embedded_postgres.is_running()
            assert [file.name for file in home.path.iterdir()] == before
        finally:
            # As a background job it inherits an ignored SIGINT, and then ignores SIGTERM too.
            os.killpg(process.pid, signal.SIGKILL)
            own.embedded_postgres.stop()


def test_dagsters_own_commands_need_no_module_and_share_the_history(cli, home, postgres_url):
    done = cli.process("dagster", "asset", "materialize", "--select", "catalog/warehouse")
    assert "Warning" not in done.stderr
    assert home.warehouse.exists()
    assert done.stdout == "The run succeeded.\n"
    assert "queued" in cli.process("dagster", "job", "launch", "-j", "check_catalog").stdout
    with open_instance(home) as instance:
        queued, done = instance.get_runs()
    assert done.is_success
    assert queued.remote_job_origin.location_name == "civiclake"


def test_a_refusal_is_printed_without_a_stack_trace(cli, home, postgres_url):
    drop(home.inbox, "hospital/bad/prices.csv", b"name,price\nx,1\n")
    with open_instance(home) as instance:
        instance.add_dynamic_partitions(PUBLISHERS.name, ["bad"])
        selection = ["--select", "hospital/source_file", "--partition", "bad"]
        failed = cli.process("dagster", "asset", "materialize", *selection, exit_code=1)
        [run] = instance.get_runs()
        [logged] = instance.all_logs(run.run_id, DagsterEventType.STEP_FAILURE)
    assert "(bad): prices.csv, row 3: not a CMS template" in failed.stderr
    assert "Stack Trace" not in failed.stderr
    assert "succeeded" not in failed.stdout
    assert logged.dagster_event.step_failure_data.error.stack
