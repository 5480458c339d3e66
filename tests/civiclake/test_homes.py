"""A home works wherever it is, and can be read where it cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import civiclake
from civiclake.home import Home
from civiclake.services.instance import open_instance
from civiclake.services.runner import Runner

SAMPLES = Path(civiclake.__file__).with_name("demo") / "hospitals"
SETTINGS = '[[tributaries.lab.tables]]\nname = "notes"\ncolumns = { n = "bigint" }'
RATES = "SELECT count(*) AS n FROM hospital.mart_segmented_dollar_rate"


def load_hospitals(cli):
    for name in ("alder-creek.2025.v2.csv", "alder-creek.2026.json", "birch-harbor.tall.csv"):
        cli("hospital", "ingest", SAMPLES / name, "--publisher", name.partition(".")[0])


@pytest.mark.parametrize(
    "name",
    ["a\\b?[c]* 'ñ' %20#$x{0}", pytest.param("a?[c]*=1", marks=pytest.mark.exhaustive)],
    ids=["all", "pattern"],
)
def test_every_store_works_in_a_folder_with_an_odd_name(cli, tmp_path, monkeypatch, request, name):
    home = Home(tmp_path / name)
    request.addfinalizer(home.embedded_postgres.stop)
    monkeypatch.setenv("CIVICLAKE_HOME", str(home.path))
    home.lay_out()
    home.settings_file.write_text(SETTINGS)
    numbers = home.path / "numbers.csv"
    numbers.write_text("n\n1\n2\n")
    (home.marts / "numbers.sql").write_text("SELECT n FROM live_table('p::n')")

    load_hospitals(cli)
    cli("raw", "land", numbers, "--portal", "p", "--id", "n")
    cli("raw", "marts")
    cli("catalog", "write", "lab_catalog.notes", numbers)
    for command in (
        *("hospital compare 70551", "hospital changes alder-creek", "hospital market"),
        *("hospital verify", "hospital findings", "hospital rebuild", "status"),
        *("catalog check", "catalog export", "catalog rebuild --apply"),
    ):
        cli(*command.split())
    for table in ("lab_catalog.notes", "mart.numbers", "openarg_catalog.result_clean_numbers"):
        assert cli("sql", f"SELECT sum(n) AS n FROM {table}", "--json").json == [{"n": 3}]
    assert cli("sql", RATES, "--json").json[0]["n"]
    with open_instance(home) as instance:
        Runner(home, instance).run_job("check_catalog")


def test_a_home_that_cannot_be_written_can_be_queried(cli, home):
    load_hospitals(cli)
    cli("hospital", "market")
    # The stored prices lack this one, and cannot be added to.
    cli("hospital", "ingest", SAMPLES / "cedar-plains.wide.csv", "--publisher", "cedar-plains")
    expected = cli("sql", RATES, "--json").stdout
    # Root may write anywhere, but not from a user namespace in which it is nobody.
    unprivileged = ["unshare", "--user"] if os.geteuid() == 0 else []
    if subprocess.run([*unprivileged, "true"]).returncode:
        pytest.skip("root cannot give up its rights here")

    def run(*arguments):
        command = [*unprivileged, sys.executable, "-m", "civiclake", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    subprocess.run(["chmod", "-R", "a-w", home.path], check=True)
    try:
        assert run("sql", RATES, "--json").stdout == expected
        for command in ("status", "hospital list", "catalog list"):
            ended = run(*command.split())
            assert ended.returncode == 0, ended.stderr
        compared = run("hospital", "compare", "70551", "--json")
        refused = run("hospital", "ingest", SAMPLES / "cedar-plains.wide.csv", "--publisher", "c")
        assert refused.stderr.startswith("error: ") and "Traceback" not in refused.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", home.path], check=True)
    assert "cedar-plains" in compared.stdout, compared.stderr
    assert compared.stdout == cli("hospital", "compare", "70551", "--json").stdout


def test_sql_keeps_to_the_memory_limit(cli, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_MEMORY_LIMIT", "64MiB")
    limit = cli("sql", "SELECT current_setting('memory_limit') AS m", "--json").json
    assert limit == [{"m": "64.0 MiB"}]


def test_status_says_that_the_catalog_is_lost(cli, home):
    load_hospitals(cli)
    for file in home.path.glob("catalog.sqlite*"):
        file.unlink()
    for command in (["status"], ["sql", RATES], ["hospital", "list"]):
        assert "catalog rebuild --apply" in cli(*command, exit_code=1).stderr
