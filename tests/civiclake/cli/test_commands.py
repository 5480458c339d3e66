import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from civiclake.catalog_contents import user_tables
from civiclake.cli.main import COMMANDS, GROUPS


def test_help_lists_every_command_and_loads_no_heavy_library(home):
    command = [sys.executable, "-X", "importtime", "-m", "civiclake", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in ended.stdout for name in [*COMMANDS, *GROUPS])
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"dagster", "duckdb", "polars", "pyarrow", "sqlalchemy", "rich"}


def test_init_lays_out_a_home_and_keeps_what_is_there(cli, home):
    assert Path(cli("init", "--json").json["inbox"]).is_dir()
    assert home.settings.catalog == "sqlite"
    home.settings_file.write_text("# mine\n")
    cli("init")
    assert home.settings_file.read_text() == "# mine\n"


def test_the_examples_in_new_settings_are_valid(cli, home):
    cli("init")
    examples = re.sub(r"(?m)^# (?=\[|\w+ = )", "", home.settings_file.read_text())
    home.settings_file.write_text(examples)
    assert home.settings.hospitals and home.settings.portals and user_tables(home)


def test_results_are_utf8_in_any_locale(cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    printed = cli.process("sql", "SELECT chr(241) AS n", "--format", "json", encoding="utf-8")
    assert printed.json == [{"n": "ñ"}]


def test_status_of_an_empty_home_starts_nothing(cli, home):
    status = cli("status", "--json").json
    assert (status["ui"], status["postgres"], status["raw_layer"]) == (None, "stopped", None)
    assert status["lake"] == {"tables": 0, "hospital_runs": 0}
    assert not home.embedded_postgres.is_running()
    assert cli("down").stdout == "Nothing was running.\n"


def test_status_counts_resources_and_hides_the_password(cli, postgres_url, tmp_path, monkeypatch):
    url = postgres_url.replace("@", ":secret@") + "&password=secret"
    monkeypatch.setenv("CIVICLAKE_POSTGRES_URL", url)
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    cli("raw", "land", tmp_path / "a.csv", "--portal", "p", "--id", "a")
    shown = cli("status").stdout
    assert "1 ready" in shown
    assert "secret" not in shown + cli("status", "--json").stdout


def test_bad_settings_end_as_one_message(cli, home):
    home.settings_file.write_text("colour = 1")
    failed = cli("status", exit_code=1)
    assert (failed.stdout, failed.stderr) == (
        "",
        f"error: {home.settings_file}: unknown key `colour`\n",
    )


def test_an_error_of_the_system_ends_as_one_message(cli, home):
    home.settings_file.mkdir()
    assert cli("status", exit_code=1).stderr == f"error: {home.settings_file}: Is a directory\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_the_output_ends_as_one_message(cli):
    with Path("/dev/full").open("w") as full:
        failed = cli.process("init", stdout=full, exit_code=1)
    assert failed.stderr == "error: No space left on device\n"


def test_a_reader_that_has_gone_is_no_error_to_print(cli):
    with cli.start("init") as process:
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_worker_refuses_stores_of_its_own(cli, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_CATALOG", "postgres")
    message = cli("worker", exit_code=1).stderr
    assert "CIVICLAKE_BROKER_URL" in message
    assert "CIVICLAKE_FILES" in message
    assert "CIVICLAKE_CATALOG" not in message


@pytest.mark.parametrize("command", ["rebuild --max-rejected", "cleanup --soak-days"])
def test_nan_is_within_no_range(cli, command):
    assert "not a number" in cli("hospital", *command.split(), "nan", exit_code=2).stderr


def test_a_command_starts_without_pydantic(cli):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = cli.process("hospital", "list", "--json", env=traced).stderr
    assert "typer" in imports
    assert "pydantic" not in imports


@pytest.mark.parametrize(
    "password", ["hush%hush", "hush%abhush", "hush@hush", "hush/h", "hush hush"]
)
@pytest.mark.parametrize("store", ["POSTGRES_URL", "DAGSTER_POSTGRES_URL", "CATALOG"])
def test_a_password_that_breaks_its_url_is_not_printed(cli, monkeypatch, store, password):
    monkeypatch.setenv(f"CIVICLAKE_{store}", f"postgresql://me:{password}@127.0.0.1:1/lake")
    failed = cli("status", exit_code=1)
    assert f"CIVICLAKE_{store}" in failed.stderr and "%25" in failed.stderr
    assert "hush" not in failed.stdout + failed.stderr


def test_a_lost_postgres_is_not_taken_for_an_empty_one(cli, home):
    cli("raw", "versions")
    cli("down")
    shutil.rmtree(home.path / "postgres")
    for command in ("status", "raw versions", "up"):
        message = cli(*command.split(), exit_code=1).stderr
        assert "postgres/data is missing" in message and "init --new-postgres" in message
    cli("init", "--new-postgres")
    assert cli("raw", "versions", "--json").json == []


@pytest.mark.parametrize("module", ["typer", "msgspec", "duckdb"])
def test_ctrl_c_while_a_library_loads_prints_nothing(home, module):
    program = f"""
import signal, sys
sys.addaudithook(
    lambda event, details: event == "import" and details[0] == "{module}"
    and signal.raise_signal(signal.SIGINT)
)
signal.signal(signal.SIGINT, signal.default_int_handler)
from civiclake.__main__ import main
main()
"""
    command = [sys.executable, "-c", program, "sql", "SELECT 1"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr.strip()) == (130, "", "")
