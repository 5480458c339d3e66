from decimal import Decimal

import pytest

from tests.openarg_assets.landing.layer import csv
from tests.web_server import WebServer


@pytest.fixture
def land(postgres_url, cli, tmp_path):
    def land(content, *options, **expected):
        (tmp_path / "file.csv").write_text(content)
        return cli(
            "raw", "land", tmp_path / "file.csv", "--portal", "p", "--id", "a", *options, **expected
        )

    return land


def test_land_reports_status_and_qualified_tables(land, cli):
    first, again = (land(csv(1.5, 2), "--json").json for _ in range(2))
    assert (first["status"], again["status"]) == ("landed", "unchanged")
    (table,) = first["tables"]
    assert (table["version"], table["rows"]) == (1, 2)
    query = f"SELECT sum(amount) AS total FROM {table['table']}"
    assert cli("raw", "sql", query, "--format", "json").json == [{"total": Decimal("3.5")}]


def test_land_downloads_a_url(postgres_url, cli):
    with WebServer() as server:
        url = server.serve("/a.csv", csv(1).encode())
        assert (
            "landed: p::a version 1" in cli("raw", "land", url, "--portal", "p", "--id", "a").stdout
        )
    assert [version["source_url"] for version in cli("raw", "versions", "--json").json] == [url]


def test_the_variable_switches_the_raw_layer_off(land, cli, monkeypatch):
    monkeypatch.setenv("OPENARG_USE_RAW_LAYER", "0")
    (table,) = land(csv(1), "--json").json["tables"]
    assert table["table"].startswith("public.cache_p_a__")
    assert table["table"] in cli("raw", "versions").stdout


def test_a_blocked_view_is_a_warning_that_names_the_dependant(land, cli):
    view = land(csv(1), "--json").json["tables"][0]["view"]
    assert cli("raw", "sql", f"CREATE VIEW mine AS TABLE {view}").stderr == "CREATE VIEW\n"
    assert "because of public.mine" in land(csv("many")).stderr


def test_versions_and_search(land, cli):
    for amount in (1, 2):
        land(csv(amount), "--title", "Educación pública")
    listed = cli("raw", "versions", "p::a", "--json").json
    assert [(each["version"], each["live"]) for each in listed] == [(1, False), (2, True)]
    assert cli("raw", "versions", "p::", "--live", "--json").json == listed[1:]
    assert cli("raw", "versions", "q", "--json").json == []
    for text in ("EDUCACION", "Pública amount"):
        assert listed[1]["view"] in cli("raw", "search", text).stdout
    for text in ("publica salud", "%"):
        assert cli("raw", "search", text, "--json").json == []


def test_sql_takes_queries_and_scripts(postgres_url, cli):
    def ask(query):
        return cli("raw", "sql", query, "--format", "csv").stdout.splitlines()

    assert ask("SELECT 1 AS n, 2 AS n, '100%' AS share WHERE false") == ["n,n,share"]
    assert ask("CREATE TABLE t AS SELECT 1 AS n; TABLE t") == ["n", "1"]
    assert ask("DELETE FROM t RETURNING n") == ["n", "1"]
    assert len(ask("SELECT generate_series(1, 2500)")) == 2501


def test_marts_builds_each_file_and_fails_if_one_does(land, cli, home):
    land(csv(1, 2))
    home.marts.mkdir(exist_ok=True)
    (home.marts / "total.sql").write_text("SELECT sum(amount) AS total FROM live_table('p::a')")
    (home.marts / "lost.sql").write_text("SELECT * FROM live_table('p::lost')")
    outcome = cli("raw", "marts", exit_code=1)
    assert "built: mart.total" in outcome.stdout
    assert "mart lost: live_table('p::lost') matches no live table" in outcome.stderr
    exported = cli("sql", "FROM openarg_catalog.result_clean_total", "--format", "json")
    assert exported.json == [{"total": 3}]
    (home.marts / "lost.sql").unlink()
    states = cli("raw", "marts", "--list", "--json").json
    assert [(each["status"], each["due"]) for each in states] == [
        ("removed", False),
        ("built", False),
    ]


def test_cleanup_is_a_dry_run_unless_applied(land, cli, home):
    for amount in (1, 2):
        land(csv(amount))
    assert "soaks until" in cli("raw", "cleanup", "--keep-last", 1, "--apply").stdout
    home.settings_file.write_text("[cleanup]\nsoak_days = 0\n")
    assert "dry run" in cli("raw", "cleanup", "--keep-last", 1).stdout
    (verdict,) = cli("raw", "cleanup", "--keep-last", 1, "--apply", "--json").json["tables"]
    assert verdict["action"] == "dropped"
    assert len(cli("raw", "versions", "--json").json) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["land", "nowhere.csv", "--portal", "p", "--id", "a"], "nowhere.csv does not exist"),
        (["land", ".", "--portal", "p", "--id", "a"], "is not a file"),
        (["land", __file__, "--portal", "a b", "--id", "a"], "cannot be a portal's id"),
        (["sql", "SELECT nope"], 'column "nope" does not exist'),
        (["sql", "SELECT 1 / (2 - n) FROM generate_series(1, 2) AS n"], "division by zero"),
        (["sql", "BEGIN; CREATE TABLE t ()"], "does not commit"),
        (["marts", "nope"], "has no mart 'nope'"),
        (["cleanup", "--keep-last", "0"], "keep_last must be from 1"),
    ],
)
def test_bad_input_gets_one_message(postgres_url, cli, arguments, message):
    outcome = cli("raw", *arguments, exit_code=1)
    assert (outcome.stdout, outcome.stderr.count("\n")) == ("", 1)
    assert message in outcome.stderr
