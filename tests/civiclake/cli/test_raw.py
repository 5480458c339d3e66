import inspect
import re
import tomllib
from decimal import Decimal

import pytest
from msgspec.structs import fields
from pyarrow import parquet

from civiclake.cli.raw.land import land as land_command
from source_files.tables.options import Dialect
from tests.archives import zipped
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


def test_a_blocked_view_is_a_warning_that_names_the_dependent(land, cli):
    view = land(csv(1), "--json").json["tables"][0]["view"]
    assert cli("raw", "sql", f"CREATE VIEW mine AS TABLE {view}").stderr == "CREATE VIEW\n"
    assert "because of public.mine" in land(csv("many")).stderr


def test_land_takes_reading_options_over_those_of_the_settings(land, cli, home):
    home.settings_file.write_text('[resources."p::*"]\ndecimal_char = "."\nmissing_values = ["?"]')
    content = "code;amount\n10;1.200\n20;?\n"
    options = ["--decimal-char", ",", "--field-types", "code=string", "--field-names", "code, n"]
    [table] = land(content, *options, "--json").json["tables"]
    rows = cli("raw", "sql", f"SELECT code, n FROM {table['view']}", "--json").json
    assert rows == [{"code": "10", "n": 1200}, {"code": "20", "n": None}]
    assert land(content, *options, "--json").json["status"] == "unchanged"
    assert land(content, "--json").json["status"] == "landed"


def test_options_for_the_layout_and_for_one_member(land, cli, home, tmp_path):
    options = ["--header-rows", "", "--delimiter", r"\t", "--comment-rows", "1,2", "--json"]
    assert land("x\ny\nname\tamount\na\t1\n", *options).json["tables"][0]["rows"] == 2

    home.settings_file.write_text('[resources."p::z".parts."b*"]\nfooter_rows = 1')
    (archive := tmp_path / "z.zip").write_bytes(
        zipped(dict.fromkeys(["a.csv", "b.csv"], csv(1, 2).encode()))
    )
    for status in ("landed", "unchanged"):
        landed = cli("raw", "land", archive, "--portal=p", "--id=z", "--json").json
        assert (landed["status"], [table["rows"] for table in landed["tables"]]) == (status, [2, 1])


def test_a_preview_lands_nothing_and_its_toml_gives_the_same_table(land, cli, home, tmp_path):
    content = "Wells by ward\n\nward;depth\nNorth;1,5\nSouth;2,25\n"
    shown = land(content, "--preview").stdout
    toml, _, rest = shown.partition("\n\n")
    options = tomllib.loads(toml)["resources"]["p::a"]
    assert (options["delimiter"], options["header_rows"]) == (";", [3])
    assert re.search(r"text +numeric\n *North +1.5\n", rest)
    assert cli("raw", "versions", "--json").json == []

    [unnamed] = cli("raw", "land", tmp_path / "file.csv", "--preview", "--json").json["tables"]
    assert unnamed["first_rows"][1] == {"ward": "South", "depth": "2.25"}
    land(content)
    home.settings_file.write_text(toml)
    land(content)
    assert [each["dialect"] for each in cli("raw", "versions", "--json").json] == [options] * 2
    [diff] = cli("raw", "diff", "p::a", "--json").json
    assert (diff["columns"], diff["unchanged"]) == ([], 2)
    assert "--portal" in cli("raw", "land", tmp_path / "file.csv", exit_code=2).stderr


def test_a_column_keeps_its_type_only_while_the_options_stay_the_same(land, cli):
    def type_after(content, *options):
        [table] = land(content, *options, "--json").json["tables"]
        query = f"SELECT pg_typeof(amount)::text AS type FROM {table['view']}"
        return cli("raw", "sql", query, "--json").json[0]["type"]

    assert type_after(csv("007", 12, 13)) == "text"
    assert type_after(csv(11, 12, 13)) == "text"
    assert type_after(csv(11, 12, 13), "--footer-rows", 1) == "bigint"


def test_land_has_a_flag_for_every_reading_option():
    names = {option.name for option in fields(Dialect)} - {"parts", "columns"}
    assert names <= inspect.signature(land_command).parameters.keys()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[resources."p::a"]\nheader_row = [2]', "Did you mean `header_rows`?"),
        ('[resources."p::a".parts.Data]\ndelimiter = "ab"', "one ASCII character"),
        ("[resources.a]\nskip = true", "must be portal::id"),
    ],
)
def test_a_fault_in_the_reading_options_is_named(land, home, table, message):
    home.settings_file.write_text(table)
    assert message in land(csv(1), exit_code=1).stderr


def test_diff_compares_columns_and_rows(land, cli):
    land("id,town,amount,old\n1,A,5,x\n2,B,6,x\n,C,7,x\n4,D,8,x\n")
    land("town,id,amount,new\nA,1,5.0,y\nB,2,6.001,y\nZ,,7,y\nA,5,9,y\n")
    [plain] = cli("raw", "diff", "p::a", "--json").json
    assert plain["columns"] == [
        "amount went from bigint to numeric",
        "new was added",
        "old was dropped",
    ]
    kinds = ("added", "removed", "changed", "unchanged")
    assert [plain[kind] for kind in kinds] == [3, 3, None, 1]
    [keyed] = cli("raw", "diff", "p::a", 1, 2, "--key", "id", "--json").json
    assert [keyed[kind] for kind in kinds] == [1, 1, 2, 1]
    assert {"town": "B", "id": 2, "amount": Decimal("6.001")} in [
        r["new"] for r in keyed["examples"]
    ]
    printed = cli("raw", "diff", "p::a", "--key=id").stdout
    assert "rows: 1 added, 1 removed, 2 changed" in printed and "6.001" in printed
    assert (
        '{"town":"A"}, so that is no key'
        in cli("raw", "diff", "p::a", "--key=town", exit_code=1).stderr
    )
    assert (
        "They share: town, id, amount"
        in cli("raw", "diff", "p::a", "--key=old", exit_code=1).stderr
    )
    land("Error,Code\nDown,503\n")
    assert "1 added, 4 removed, 0 unchanged" in cli("raw", "diff", "p::a").stdout


def test_check_lists_each_offence_and_fails_on_an_error(land, cli):
    land(csv(1))
    assert "p passes all" in cli("raw", "check", "p").stdout
    [table] = land(csv("many"), "--json").json["tables"]
    assert [each["check"] for each in cli("raw", "check", "p", "--json").json] == [
        "no_schema_drift"
    ]
    cli("raw", "sql", f"DELETE FROM {table['table']}")
    assert "1 rows landed, but the table has 0" in cli("raw", "check", "p", exit_code=1).stdout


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


def test_sql_writes_a_file_whole_or_not_at_all(postgres_url, cli, tmp_path):
    query = "SELECT n, n / 8.0 AS n, NULL::date AS day FROM generate_series(1, 3000) AS n"
    for name in ("out.parquet", "out.csv"):
        cli("raw", "sql", query, "--output", tmp_path / name)
        failing = "SELECT 1 / (2500 - n) FROM generate_series(1, 3000) AS n"
        cli("raw", "sql", failing, "--output", tmp_path / name, exit_code=1)
    saved = parquet.read_table(tmp_path / "out.parquet")
    assert saved.to_pylist()[0] == {"n": 1, "n_2": Decimal("0.125"), "day": None}
    assert (len(saved), str(saved["day"].type)) == (3000, "date32[day]")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 3001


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
    assert "kept until" in cli("raw", "cleanup", "--keep-last", 1, "--apply").stdout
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
        (["land", __file__, "--portal=p", "--id=a", "--decimal-char=x"], "of p::a: decimal_char"),
        (["land", __file__, "--portal=p", "--id=a", "--encoding=x"], "not a known encoding"),
        (["promote", "p::a", "1"], "p::a has no versions"),
        (["check", "p"], "There is no p"),
        (["diff", "p::a"], "no such two versions"),
        (["marts", "nope"], "has no mart 'nope'"),
        (["cleanup", "--keep-last", "0"], "keep_last must be from 1"),
    ],
)
def test_bad_input_gets_one_message(postgres_url, cli, arguments, message):
    outcome = cli("raw", *arguments, exit_code=1)
    assert (outcome.stdout, outcome.stderr.count("\n")) == ("", 1)
    assert message in outcome.stderr


@pytest.mark.parametrize("command", ["versions", "search", "resources", "diff", "remove", "check"])
def test_an_argument_in_another_encoding_is_refused(postgres_url, cli, command):
    assert "is not UTF-8 text" in cli("raw", command, "a\udcf1o", exit_code=1).stderr
