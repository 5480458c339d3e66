"""The migration keeps what was known of each publisher, whatever becomes of it on the way."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks.harness.release import RELEASES, release_variables, unpack_release
from civiclake.home import Home
from hospital_lakehouse.intake.record import read_record
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.verification import verify
from tests.hospital_lakehouse.sources.children import watch_persistence
from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE, price_file
from tests.processes import Nursery
from tests.release.fixtures import copy_home, made_once
from tests.web_server import WebServer

PRICES = "SELECT publisher_id, dollar_amount FROM hospital.mart_segmented_dollar_rate ORDER BY ALL"
FEWEST_STEPS = 20


def write_publishers(release, folder):
    """ash has a signed URL, elm a refusal, and oak an accepted share and, in 0.2.0, a removal."""
    variables = release_variables(unpack_release(folder / "source", RELEASES[release]))
    files = {"january": JANUARY, "june": JUNE, "faulty": price_file(5, -1, updated="2026-03-01")}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    with WebServer() as server:
        url = f"{server.serve('/ash', JUNE)}?sig=s3cret"
        commands = [
            ("add", "ash", url),
            ("fetch",),
            ("ingest", folder / "january", "--publisher", "elm"),
            ("ingest", folder / "faulty", "--publisher", "elm"),
            ("ingest", folder / "faulty", "--publisher", "oak", "--max-rejected", "0.5"),
        ]
        if release != "0.1.0":
            commands.append(("ingest", folder / "june", "--publisher", "oak"))
            commands.append(("remove", "oak", "--file", "june", "--apply"))
        lines = ["\t".join(["hospital", *map(str, command)]) for command in commands]
        subprocess.run(
            [sys.executable, Path(__file__).with_name("run_commands.py"), *lines],
            env=os.environ | variables | {"CIVICLAKE_HOME": str(folder / "home")},
            check=True,
        )
    seen = {"release": release, "url": url, "faulty": str(folder / "faulty")}
    (folder / "seen.json").write_text(json.dumps(seen))


@pytest.fixture(params=RELEASES)
def old(request, tmp_path_factory, home):
    write = partial(write_publishers, request.param)
    return copy_home(made_once(tmp_path_factory, f"publishers-{request.param}", write), home)


def prices(outcome):
    return [tuple(row.values()) for row in json.loads(outcome.stdout)]


EXPECTED = [("ash", 200), ("ash", 300), ("elm", 100), ("oak", 5)]


def test_each_publisher_keeps_its_files_refusal_url_and_accepted_share(old, home, cli):
    assert prices(cli("sql", PRICES, "--json")) == EXPECTED
    with home.lake() as lake:
        ash, elm, oak = (read_record(lake, name) for name in ("ash", "elm", "oak"))
        runs = [verify(lake, run).manifest.run for run in registered_runs(lake.catalog)]
        records = [file.key for file in lake.storage.list("") if file.key.endswith(".json")]
        assert not [key for key in records if b"s3cret" in lake.storage.read(key)]
    assert ash.url_state(old["url"]).copy.source_file_id == ash.offered.source_file_id
    assert (elm.offered.name, len(elm.files)) == ("faulty", 2)
    assert "over the limit" in elm.refusal.message
    removed = [file.archived.name for file in oak.files.values() if file.removed]
    assert (oak.refusal, removed) == (None, [] if old["release"] == "0.1.0" else ["june"])
    assert [(run.rates, run.state, run.addresses) for run in runs] == [
        (rates, "OH", ["Elm Hospital Way"]) for rates in (2, 1, 1)
    ]
    folders = {key.split("/")[1] for key in records if key.startswith("hospital/")}
    assert folders <= {"publishers", "manifests", "audit"}
    cli("hospital", "ingest", old["faulty"], "--publisher", "oak")


@pytest.mark.exhaustive
def test_a_damaged_manifest_and_a_lost_catalog_do_not_stop_it(old, home, cli):
    start = shutil.copytree(home.path, home.path.with_name("start"))
    next(home.path.glob("files/hospital/manifests/elm/*")).write_text("{")
    (home.path / "files/hospital/input-raw/admissions/.DS_Store").write_bytes(b"\xff")
    assert prices(cli("sql", PRICES, "--json")) == EXPECTED
    assert "cannot be trusted" in cli("hospital", "verify", exit_code=1).stderr
    cli("hospital", "rebuild", "elm")

    shutil.rmtree(home.path)
    shutil.copytree(start, home.path, ignore=shutil.ignore_patterns("catalog.sqlite*"))
    cli("catalog", "rebuild", "--apply")
    assert prices(cli("sql", PRICES, "--json")) == EXPECTED
    cli("hospital", "verify")


def test_a_read_only_home_is_queried_and_left_as_it_is(old, home):
    # Root may write anywhere, but not from a user namespace in which it is nobody.
    unprivileged = ["unshare", "--user"] if os.geteuid() == 0 else []
    if subprocess.run([*unprivileged, "true"]).returncode:
        pytest.skip("root cannot give up its rights here")

    def run(*arguments, exit_code=0):
        command = [*unprivileged, sys.executable, "-m", "civiclake", *arguments]
        ended = subprocess.run(command, capture_output=True, text=True)
        assert ended.returncode == exit_code, ended.stderr
        return ended

    subprocess.run(["chmod", "-R", "a-w", home.path], check=True)
    try:
        assert prices(run("sql", PRICES, "--json")) == EXPECTED
        assert "over the limit" in run("hospital", "list", "--json").stdout
        assert "oak" in run("hospital", "compare", "70551", "--json").stdout
        refused = run("hospital", "remove", "oak", "--apply", exit_code=1)
        assert "it cannot be migrated" in refused.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", home.path], check=True)


def open_lake(path):
    Home(path).lake().close()


def stored(path):
    with Home(path).lake() as lake:
        files = {file.key: lake.storage.read(file.key) for file in lake.storage.list("")}
        return files, [lake.catalog.partitions(table) for table in lake.catalog.tables()]


@pytest.fixture(scope="module")
def nursery():
    modules = (f"civiclake.migration.{step}" for step in ("manifests", "commit_records"))
    with Nursery(__name__, *modules, "catalog_layout.backends.sql_catalog") as started:
        yield started


@pytest.mark.parametrize("every_step", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_migration_that_is_killed_or_raced_ends_as_any_other(old, home, nursery, every_step):
    expected = stored(shutil.copytree(home.path, home.path.with_name("undisturbed")))
    steps = itertools.count() if every_step else random.Random(0).sample(range(FEWEST_STEPS), 3)
    for step in steps:
        path = shutil.copytree(home.path, home.path.with_name(f"killed-{step}"))
        if not nursery.killed_at(step, watch_persistence, partial(open_lake, path)):
            assert step >= FEWEST_STEPS
            break
        assert stored(path) == expected, f"step {step}"
    nursery.race(*[partial(open_lake, home.path)] * 3)
    assert stored(home.path) == expected


def test_a_lake_of_a_later_release_is_refused(home, cli):
    cli("hospital", "list")
    (home.path / "files/_format.json").write_text('{"format": 3}')
    assert "Upgrade" in cli("hospital", "list", exit_code=1).stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize("release", RELEASES)
def test_a_lake_on_s3_and_glue_is_migrated_from_another_machine(
    release, aws, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("CIVICLAKE_FILES", aws.new_bucket())
    monkeypatch.setenv("CIVICLAKE_CATALOG", "glue")
    (other_machine := tmp_path / "other").mkdir()
    write_publishers(release, other_machine)
    assert prices(cli("sql", PRICES, "--json")) == EXPECTED
    assert "over the limit" in cli("hospital", "list", "--json").stdout
    cli("hospital", "verify")
    aws.empty_glue()
    cli("catalog", "rebuild", "--apply")
    assert prices(cli("sql", PRICES, "--json")) == EXPECTED
    cli("catalog", "check")
