"""`civiclake sql` and `civiclake catalog`, as the manual shows them."""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from tests.catalog_layout.examples import numbers, put_parquet

DOCS = Path(__file__).parents[3] / "docs"
MANUAL = "".join(
    (DOCS / page).read_text() for page in ("guides/register-your-tables.md", "lake/catalog.md")
)
TABLE = "lab_catalog.input_clean_counts"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


def declare(home, columns="n = 'bigint'", folder="counts", tributary="lab"):
    home.settings_file.write_text(
        f"[[tributaries.{tributary}.tables]]\nbucket = 'input-clean'\nfolder = '{folder}'\n"
        f"partition_keys = {{ sample = 'string' }}\ncolumns = {{ {columns} }}\n"
    )


@pytest.fixture
def write_csv(cli, tmp_path):
    def write(content, *options, **expected):
        file = tmp_path / "rows.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("catalog", "write", TABLE, file, "-p", "sample=s", *options, **expected)

    return write


def test_the_manual_s_examples_run(cli, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home.settings_file.write_text(example("toml"))
    exec(example("python"), {})
    assert cli("catalog", "list", "--json").json[0]["partitions"] == 1
    home.path.rename("lake")
    monkeypatch.setenv("CIVICLAKE_HOME", "lake")
    cli("catalog", "export")
    with duckdb.connect() as client:
        total = client.execute(
            example("sql") + "SELECT sum(reads) FROM lab_catalog.input_clean_meta"
        )
        assert total.fetchall() == [(385_000,)]


def test_every_command_works_on_an_empty_home(cli):
    for command in ("list", "check"):
        assert cli("catalog", command, "--json").json == []
    assert cli("catalog", "rebuild", "--apply", "--json").json["applied"]
    assert "hospital.hospital_file" in cli("catalog", "export", "--json").json["views"]
    assert cli("sql", "FROM hospital.hospital_file", "--format", "json").json == []


@pytest.mark.parametrize(
    "content",
    [
        "code,price,day\n007,1234.50,2026-03-25\n1.10,,2026-03-02\nAñejo,0.25,\n",
        "Prices\n\nDay;Code;Price\n25/03/2026;007;1.234,50\n2/3/2026;1.10;\n\n;Añejo;0,25\n".encode("cp1252"),
        "code\tprice\tday\r\n007\t1,234.5\t3/25/2026\r\n1.10\t\t3/2/2026\r\nAñejo\t.25\t\r\n".encode("utf-16"),
    ],
)  # fmt: skip
def test_a_csv_is_read_under_the_declared_types(cli, home, write_csv, content):
    declare(home, "code = 'string', price = 'decimal(8,2)', day = 'date'")
    write_csv(content)
    assert cli("sql", f"SELECT code, price, day FROM {TABLE} ORDER BY 1", "--json").json == [
        {"code": "007", "price": Decimal("1234.5"), "day": "2026-03-25"},
        {"code": "1.10", "price": None, "day": "2026-03-02"},
        {"code": "Añejo", "price": Decimal("0.25"), "day": None},
    ]


def test_text_that_looks_like_numbers_stays_as_written(cli, home, write_csv):
    declare(home, "code = 'string', n = 'int'")
    write_csv('code,n\n"1,200.50",007\nNA,3.0\nZ,1.2E+03\n')
    rows = cli("sql", f"SELECT code, n FROM {TABLE} ORDER BY 1", "--json").json
    assert rows == [{"code": "1,200.50", "n": 7}, {"code": "NA", "n": 3}, {"code": "Z", "n": 1200}]


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("int", "a,n\nx,1.5\n", r"cannot hold 1\.5"),
        ("int", "a,m\nx,1\n", "'m' is not declared; column n INTEGER is missing"),
        ("int", "a,n\nx,1\ny,2,3\nz,4\nw,5\n", "line 3|not declared"),
        ("int", "a;n\nx;410.000\n", "decimals or thousands"),
        ("int", "a,n\nx,1.5E+00\n", "cannot hold"),
        ("int", "a,n\nx,0.1\n", "cannot hold"),
        ("int", "a,n\nx,0x10\n", "cannot hold"),
        ("decimal(38,2)", "a,n\nx,1e-3\n", "cannot hold"),
        ("int", "", "empty"),
        ("bigint", "a,n\nx,1\ny,n/a\n", "data row 2: .* cannot hold n/a .*--missing-values"),
        ("date", "a,n\nx,2026-01-02\ny,soon\n", "data row 2: .*--missing-values"),
        ("decimal(5,1)", "a,n\nx,1.25\n", r"cannot hold 1\.25"),
        ("double", "a;n\nx;1.234\n", "decimals or thousands"),
        ("date", "a,n\nx,01/02/2026\n", "--date-order"),
        ("timestamp", "a,n\nx,2026-01-02 03:04+02:00\ny,2026-01-02 03:04\n", "time zone"),
        ("float", "a,n\nx,123456789.123\n", r"cannot hold 123456789\.123"),
        ("float", "a,n\nx,16777217\n", "cannot hold"),
        ("float", "a,n\nx,1e-50\n", "cannot hold"),
        ("double", "a,n\nx,9007199254740993\n", "cannot hold"),
        ("double", "a,n\nx,1e400\n", "cannot hold"),
        ("double", "a,n\nx,12%\n", "%"),
    ],
)
def test_a_csv_that_does_not_fit_is_refused(home, write_csv, kind, content, cause):
    declare(home, f"a = 'string', n = '{kind}'")
    refusal = write_csv(content, exit_code=1).stderr
    assert re.search(rf"rows\.csv.*({cause})", refusal)
    assert "stays text" not in refusal


def test_an_added_column_shows_before_the_next_write(cli, home, write_csv):
    declare(home)
    write_csv("n\n1\n")
    assert "replace" in write_csv("n\n2\n", exit_code=1).stderr
    assert write_csv("n\n2\n", "--replace", "--json").json["status"] == "replaced"
    declare(home, "n = 'bigint', note = 'string'")
    assert cli("sql", f"FROM {TABLE}", "--json").json == [{"n": 2, "note": None, "sample": "s"}]


def test_check_register_and_rebuild(cli, home):
    declare(home)
    with home.lake() as lake:
        put_parquet(lake, "lab/input-clean/counts/sample=a b/x.parquet", numbers(1))
    assert "files without a partition" in cli("catalog", "check", exit_code=1).stdout
    assert cli("catalog", "register", TABLE, "-p", "sample=a b", "--json").json[0]["rows"] == 1
    cli("catalog", "check")
    (home.path / "catalog.sqlite").unlink()
    assert "Add --apply" in cli("catalog", "rebuild").stdout
    for command in (["sql", f"FROM {TABLE}"], ["catalog", "list"], ["hospital", "verify"]):
        assert re.search("catalog.sqlite is missing.*rebuild", cli(*command, exit_code=1).stderr)
    cli("catalog", "rebuild", "--apply")
    assert cli("sql", f"FROM {TABLE}", "--json").json == [{"n": 1, "sample": "a b"}]


@pytest.mark.parametrize(
    ("fault", "cause"), [({"folder": "Counts"}, "lower case"), ({"tributary": "hospital"}, "own")]
)
def test_a_bad_declaration_names_the_file_and_the_cause(cli, home, fault, cause):
    declare(home, **fault)
    assert re.search(rf"civiclake\.toml.*{cause}", cli("catalog", "list", exit_code=1).stderr)


@pytest.mark.exhaustive
def test_a_hospital_on_s3_and_glue_is_queried_checked_and_rebuilt(cli, aws, corpus, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_FILES", aws.new_bucket())
    monkeypatch.setenv("CIVICLAKE_CATALOG", "glue")
    run = cli("hospital", "ingest", corpus / "cms/v3.json", "--publisher", "a", "--json").json
    registered = [call["TableName"] for name, call in aws.calls if name == "BatchCreatePartition"]
    assert registered[-1] == "result_clean_hospital_file"
    aws.empty_glue()
    cli("catalog", "rebuild", "--apply")
    cli("catalog", "check")
    cli("catalog", "export")
    counted = cli("sql", "SELECT count(*) AS n FROM hospital.stg_payer_rate", "--json").json
    assert counted == [{"n": run["rows"]["stg_payer_rate"]}]


def test_a_read_only_home_is_queried_and_refuses_a_write(home, write_csv, tmp_path):
    declare(home)
    write_csv("n\n1\n")
    # Root ignores permissions, but not from inside a user namespace.
    as_user = ["unshare", "--user"] if os.geteuid() == 0 else []
    if as_user and (not shutil.which("unshare") or subprocess.run([*as_user, "true"]).returncode):
        pytest.skip("root's rights cannot be given up here")

    def run(*arguments):
        command = [*as_user, sys.executable, "-m", "civiclake", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    subprocess.run(["chmod", "-R", "a-w", home.path], check=True)
    try:
        assert run("sql", f"FROM {TABLE}", "--format", "csv").stdout == "n,sample\n1,s\n"
        refused = run("catalog", "write", TABLE, tmp_path / "rows.csv", "-p", "sample=t")
        assert re.fullmatch("error: .*(cannot be written|readonly).*\n", refused.stderr)
    finally:
        subprocess.run(["chmod", "-R", "u+w", home.path], check=True)
