"""Fixtures for every test: a real Postgres, an empty home, the command line, and real files."""

import json
import os
import subprocess
import sys
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings

from civiclake.cli.main import run
from civiclake.home import Home
from civiclake.postgres.databases import with_database
from civiclake.postgres.server import EmbeddedPostgres
from civiclake.settings.schema import VARIABLES

pytest_plugins = ["tests.release.fixtures", "tests.ui"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Keep the developer's own lake and accounts out of reach, and telemetry off."""
    for name in [*VARIABLES, "CIVICLAKE_HOME", "DAGSTER_HOME"]:
        os.environ.pop(name, None)
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, as some worker is mostly waiting for a daemon or a browser."""
    return (yield) + 1


def pytest_collection_modifyitems(items):
    """The daemon's tests take minutes. Started late, they would keep the other workers idle."""
    items.sort(key=lambda item: item.path.parent.name != "daemon")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real files, which are not part of the project."""
    if not (folder := os.environ.get("CIVICLAKE_CORPUS")):
        pytest.skip("CIVICLAKE_CORPUS is not set")
    assert Path(folder).is_dir(), f"CIVICLAKE_CORPUS names {folder}, which is not a folder"
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    """A function that gives the URL of an empty database, on one server for the whole session."""
    server = EmbeddedPostgres(tmp_path_factory.mktemp("postgres"))
    url = server.start()

    def create():
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return with_database(url, name)

    try:
        # This server's data dies with the session. Tests of crashes start one of their own.
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("ALTER SYSTEM SET fsync = off")
            db.execute("SELECT pg_reload_conf()")
        yield create
    finally:
        server.stop()


@pytest.fixture
def postgres_url(new_database):
    """An empty database. With this fixture, `home` and `cli` use it too."""
    url = new_database()
    yield url
    with psycopg.connect(with_database(url, "postgres"), autocommit=True) as db:
        db.execute(f"DROP DATABASE {psycopg.conninfo.conninfo_to_dict(url)['dbname']} (FORCE)")


@pytest.fixture
def private_postgres(tmp_path):
    """A server for one test to start, stop and kill."""
    server = EmbeddedPostgres(tmp_path / "private-postgres")
    yield server
    server.stop()


@pytest.fixture
def home(request, tmp_path, monkeypatch):
    """An empty home, named by CIVICLAKE_HOME. A server that it starts is stopped afterwards."""
    monkeypatch.setenv("CIVICLAKE_HOME", str(tmp_path / "home"))
    if "postgres_url" in request.fixturenames:
        monkeypatch.setenv("CIVICLAKE_POSTGRES_URL", request.getfixturevalue("postgres_url"))
    home = Home.from_environment()
    yield home
    home.embedded_postgres.stop()


@dataclass
class Outcome:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_float=Decimal)

    def expect(self, exit_code):
        assert exit_code in (None, self.exit_code), f"exit code {self.exit_code}\n{self.stderr}"
        return self


class CommandLine:
    """Runs `civiclake`, and asserts its exit code unless that is given as None."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, exit_code=0):
        """In this process, which is quick. A traceback fails the test."""
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            run([str(argument) for argument in arguments])
        return Outcome(ended.value.code or 0, *self._capsys.readouterr()).expect(exit_code)

    def process(self, *arguments, exit_code=0, **options):
        """In a process of its own, to its end."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate()
        return Outcome(process.returncode, stdout, stderr).expect(exit_code)

    def start(self, *arguments, **options):
        """In a process of its own, without waiting. The options are those of Popen."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "civiclake", *map(str, arguments)]
        return subprocess.Popen(command, **defaults | options)


@pytest.fixture
def cli(home, capsys):
    return CommandLine(capsys)


@pytest.fixture(scope="session")
def aws_server():
    from tests.strict_aws import strict_aws

    with strict_aws() as server:
        yield server


@pytest.fixture
def aws(aws_server, monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in aws_server.environment.items():
        monkeypatch.setenv(name, value)
    aws_server.empty_glue()
    return aws_server
