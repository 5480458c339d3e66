import os
import pwd
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from civiclake.errors import PostgresError
from civiclake.postgres import launcher
from civiclake.postgres.databases import dagster_database
from civiclake.postgres.server import EmbeddedPostgres

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="about running as root")


def run_sql(server, statement):
    with psycopg.connect(server.start(), autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else None


def postmaster(server):
    return psutil.Process(int((server.data / "postmaster.pid").read_text().split()[0]))


def socket_folder(server):
    return Path(psycopg.conninfo.conninfo_to_dict(server.start())["host"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """In a folder whose path would not fit a socket."""
    server = EmbeddedPostgres(tmp_path_factory.mktemp("server") / ("a long náme " * 10))
    run_sql(server, "CREATE TABLE kept AS SELECT 1 AS n")
    yield server
    server.stop()


def test_it_is_private_and_durable(server):
    assert stat.S_IMODE(socket_folder(server).stat().st_mode) == 0o700
    assert postmaster(server).net_connections("inet") == []
    for setting in ("fsync", "synchronous_commit", "full_page_writes"):
        assert run_sql(server, f"SHOW {setting}") == [("on",)]


@pytest.mark.parametrize("victims", ["postmaster", "all", "child"])
def test_it_survives_kill_9(server, victims):
    url = server.start()
    run_sql(server, f'CREATE TABLE "after_{victims}" AS SELECT 1')
    parent = postmaster(server)
    with psycopg.connect(url) as db:
        db.execute("INSERT INTO kept VALUES (2)")
        child = psutil.Process(db.info.backend_pid)
        killed = {"postmaster": [parent], "all": [*parent.children(), parent], "child": [child]}
        for process in killed[victims]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs([parent if victims != "child" else child], timeout=30)
        db.close()
    assert server.start() == url
    assert run_sql(server, f'TABLE "after_{victims}"') == run_sql(server, "TABLE kept") == [(1,)]


def test_it_recovers_from_an_emptied_tmp(server):
    shutil.rmtree(socket_folder(server))
    assert run_sql(server, "TABLE kept") == [(1,)]


def test_a_copy_is_a_server_of_its_own_and_can_be_moved(server, private_postgres, tmp_path):
    run_sql(server, "CHECKPOINT")
    original = postmaster(server)
    copy = EmbeddedPostgres(shutil.copytree(server.folder, tmp_path / "copy"))
    copy.data.chmod(0o755)
    (copy.data / "pg_notify").rmdir()
    assert not copy.stop()

    copy.folder.rename(private_postgres.folder)
    run_sql(private_postgres, "INSERT INTO kept VALUES (2)")
    assert run_sql(private_postgres, "TABLE kept") == [(1,), (2,)]
    assert run_sql(server, "TABLE kept") == [(1,)]
    assert private_postgres.stop()
    assert original.is_running()


def test_stopping_leaves_no_process_and_no_absolute_path(server):
    server.start()
    family = [postmaster(server), *postmaster(server).children()]
    assert server.stop()
    assert not psutil.wait_procs(family, timeout=30)[1]
    files = [path for path in server.data.iterdir() if path.is_file()]
    assert not [path for path in files if os.fsencode(server.folder) in path.read_bytes()]


def test_a_failed_start_quotes_the_log(server):
    server.stop()
    overrides = server.data / "postgresql.auto.conf"
    overrides.write_text("no_such_setting = 1\n")
    with pytest.raises(PostgresError, match=r"(?s)did not start.*no_such_setting"):
        server.start()
    overrides.write_text("")


def test_commands_that_start_it_at_once_share_one_server(home):
    script = "from civiclake.home import Home; print(Home.from_environment().postgres_url())"
    racers = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    assert {racer.communicate()[0].strip() for racer in racers} == {home.postgres_url()}
    assert home.embedded_postgres.log.read_text().count("starting PostgreSQL") == 1


def test_the_data_of_another_version_is_refused(private_postgres):
    private_postgres.data.mkdir(parents=True)
    (private_postgres.data / "PG_VERSION").write_text("19\n")
    with pytest.raises(PostgresError, match="written by Postgres 19"):
        private_postgres.start()


def test_dagster_gets_a_database_beside_ours(server):
    run_sql(server, "CREATE ROLE guest LOGIN")
    with pytest.raises(PostgresError, match="may not create civiclake_dagster"):
        dagster_database(server.start().replace("civiclake@", "guest@"))
    with psycopg.connect(dagster_database(server.start())) as db:
        assert db.info.dbname == "civiclake_dagster"


@as_root
def test_root_needs_neither_namespaces_nor_open_folders(private_postgres, tmp_path, monkeypatch):
    installed = launcher._package_folder()
    for part in installed.parent.glob(f"{installed.name}*"):
        unused = shutil.ignore_patterns("include", "pginstall")
        shutil.copytree(part, tmp_path / part.name, ignore=unused)
    tmp_path.chmod(0o700)
    monkeypatch.setattr(launcher, "_package_folder", lambda: tmp_path / installed.name)
    monkeypatch.setenv("PATH", str(tmp_path))  # so there is no `unshare`
    accounts = pwd.getpwall()

    run_sql(private_postgres, "CREATE TABLE kept AS SELECT 1")
    assert postmaster(private_postgres).username() == "nobody"
    private_postgres.stop()
    assert run_sql(private_postgres, "TABLE kept") == [(1,)]
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
    assert pwd.getpwall() == accounts


@as_root
def test_root_with_no_way_is_told_the_ways_out(private_postgres, monkeypatch):
    monkeypatch.setattr(launcher, "UNPRIVILEGED_ACCOUNT", "no-such-account")
    with pytest.raises(PostgresError, match=r"ordinary user.*namespaces.*CIVICLAKE_POSTGRES_URL"):
        private_postgres.start()
