"""One place to query, from the command line and from Python."""

import re
import shlex
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pytest

import civiclake
from catalog_layout.query.uses import Name, parse
from civiclake.postgres.raw_views import _tables_of

MANUAL = Path(__file__).parents[2] / "docs/lake/querying.md"
COUNTS = """[[tributaries.lab.tables]]
name = "counts"
partition_keys = { kind = "string" }
columns = { n = "decimal(9,2)" }
"""
CODES = "code,note,weight\n70551,MRI,1.25\n99999,none,2\n"
HOSPITAL = Path(civiclake.__file__).with_name("demo") / "hospitals" / "birch-harbor.tall.csv"


@pytest.fixture
def live(cli, home, tmp_path):
    """The name of a live view, beside which stands `mart.codes`."""
    (tmp_path / "codes.csv").write_text(CODES)
    landed = cli("raw", "land", tmp_path / "codes.csv", "--portal", "p", "--id", "c", "--json")
    home.lay_out()
    (home.marts / "codes.sql").write_text("SELECT code, note AS \"Año\" FROM live_table('p::c')")
    cli("raw", "marts")
    return landed.json["tables"][0]["view"]


def test_a_portals_table_joins_the_lake(live, cli, postgres_url):
    cli("hospital", "ingest", HOSPITAL, "--publisher", "birch")
    query = f"""SELECT DISTINCT m."Año", weight, h.publisher_id
        FROM hospital.stg_charge_code h JOIN {live} l ON h.code = l.code::VARCHAR
        JOIN MART.Codes m ON m.code = l.code"""
    assert cli("sql", query, "--json").json == [
        {"Año": "MRI", "weight": Decimal("1.25"), "publisher_id": "birch"}
    ]
    assert cli("sql", f"SELECT count(*) AS n FROM {live}", "--json").json == [{"n": 2}]
    assert "Año" in cli("sql", "DESCRIBE mart.codes").stdout
    assert "MRI" in cli("sql", "CREATE TABLE t AS FROM mart.codes; FROM t").stdout
    assert {live, "mart.codes", "hospital.hospital_file"} < set(
        cli("sql", "show tables;").stdout.split()
    )
    assert "no table mart.none" in cli("sql", "FROM mart.none", exit_code=1).stderr


def test_a_column_that_the_query_does_not_name_is_not_read(cli, postgres_url):
    view = "CREATE VIEW mart.v AS SELECT n AS good, 1 / (n - 1) AS bad FROM generate_series(1, 2) n"
    cli("raw", "sql", view)
    assert cli("sql", "SELECT sum(good) AS s FROM mart.v", "--json").json == [{"s": 3}]
    assert "division by zero" in cli("sql", "FROM mart.v", exit_code=1).stderr


@pytest.mark.parametrize(
    ("query", "is_whole"),
    [
        ("SELECT * FROM (SELECT a FROM live.t)", False),
        ("WITH c AS (SELECT a FROM live.t) FROM c", False),
        ("SELECT h.*, a FROM h JOIN live.t USING (k)", False),
        ("SELECT t.* FROM h JOIN live.t USING (k)", True),
        ("SELECT a FROM live.t UNION FROM live.t", True),
        ("FROM live.t UNION SELECT a FROM live.t", True),
        ("SELECT max(COLUMNS('a.*')) FROM live.t", True),
        ("SELECT #2 FROM live.t", True),
        ("SELECT x FROM live.t x", True),
        ("SELECT b FROM live.t x(a, b)", True),
        ("SELECT a FROM h NATURAL JOIN live.t", True),
        ("SELECT a FROM live.t PIVOT (sum(b) FOR c IN (1))", True),
        ("SUMMARIZE live.t", True),
    ],
)
def test_all_columns_are_read_where_a_query_reaches_them_unnamed(query, is_whole):
    columns = _tables_of(parse(duckdb.connect(), query))[Name("live", "t")]
    assert (columns is None) == is_whole


def test_postgres_starts_only_for_a_query_that_names_its_tables(live, cli, home):
    cli("down")
    assert "not listed" in cli("sql", "SHOW TABLES").stderr
    cli("sql", "SELECT mart.period, 'live.x' FROM hospital.hospital_file AS mart")
    assert not home.embedded_postgres.is_running()
    assert civiclake.connect().sql("FROM mart.codes").height == 2


def test_a_listing_follows_the_settings_as_they_are_now(live, postgres_url, home, monkeypatch):
    monkeypatch.delenv("CIVICLAKE_POSTGRES_URL")
    lake = civiclake.connect()
    assert live not in lake.sql("SHOW TABLES")["name"]
    home.settings_file.write_text(f'postgres_url = "{postgres_url}"')
    assert live in lake.sql("SHOW TABLES")["name"]


def test_a_change_that_vanishes_says_so(cli, tmp_path):
    assert "Nothing is kept" in cli("sql", "CREATE TABLE t AS SELECT 1").stderr
    assert not cli("sql", "PIVOT (SELECT 1 AS a) ON a").stderr
    assert not cli("sql", f"ATTACH '{tmp_path}/my.db'; CREATE TABLE my.t AS SELECT 1").stderr
    with pytest.warns(UserWarning, match="Nothing is kept"):
        civiclake.connect().sql("CREATE VIEW v AS SELECT 1")


def test_polars_and_arrow_go_in_and_come_out(home):
    lake = civiclake.connect(home.path)
    home.settings_file.write_text(COUNTS)
    frame = pl.DataFrame({"n": [Decimal("1.25")]})
    lake.write("lab_catalog.counts", frame, {"kind": "polars"})
    lake.write("lab_catalog.counts", frame.with_columns(kind=pl.lit("arrow")).to_arrow())
    query = "SELECT sum(n) AS n FROM lab_catalog.counts WHERE kind <> $kind"
    assert lake.sql(query, {"kind": ""}).item() == Decimal("2.5")
    assert lake.arrow(query, {"kind": "arrow"}).to_pylist() == [{"n": Decimal("1.25")}]


@pytest.mark.pandas
def test_pandas_goes_in_and_comes_out(cli, home):
    import pandas

    home.settings_file.write_text(COUNTS)
    lake = civiclake.connect()
    lake.write("lab_catalog.counts", pandas.DataFrame({"n": [4]}, index=[7]), {"kind": "pandas"})
    assert lake.pandas("FROM lab_catalog.counts")["n"].tolist() == [4.0]
    cli("hospital", "ingest", HOSPITAL, "--publisher", "birch")
    claims = pandas.DataFrame({"code": ["70551", None], "allowed": [900.5, float("nan")]})
    assert lake.reprice(claims)["allowed"].to_list() == [Decimal("900.5")]
    assert lake.sql("SELECT count(code) FROM claims", claims=claims).item() == 1


def test_the_manuals_recipes_run_and_every_answer_can_be_a_file(cli, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CIVICLAKE_HOME")
    for sample in HOSPITAL.parent.glob("[a-c]*"):
        cli("hospital", "ingest", sample, "--publisher", sample.name.partition(".")[0])
    made = {}
    for language, recipe in re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        if language == "python":
            exec(recipe, made)
        else:
            for line in recipe.splitlines():
                cli(*shlex.split(line)[1:])
    assert made["rates"].height == len(made["hospitals"]) == 3
    total = "SELECT sum(dollar_amount) FROM hospital.mart_segmented_dollar_rate"
    assert made["total"] == made["lake"].sql(total).item() > 0
    assert Path("mri.xlsx").exists()
    assert made["ranking"]["price_index"].null_count() == 0
    assert set(made["listed"]["count"]) == {40, 25, 3}

    for frame, command in [
        (made["prices"], "compare 70551 'knee replacement' --class commercial"),
        (made["lake"].rank(), "rank"),
        (made["lake"].changes("alder-creek", only="raised"), "changes alder-creek --only raised"),
        (made["lake"].compare(70551, payers="Aetna"), "compare 70551 --payer Aetna"),
    ]:
        cli("hospital", *shlex.split(command), "--output", "answer.parquet")
        assert frame.height and frame.to_dicts() == pl.read_parquet("answer.parquet").to_dicts()
    for command in ("changes alder-creek", "payers", "insurers", "cash", "scorecard", "findings"):
        for name in ("answer.parquet", "answer.xlsx", "answer.csv"):
            Path(name).unlink(missing_ok=True)
            assert cli("hospital", *command.split(), "--output", name).stdout == ""
            assert Path(name).stat().st_size
