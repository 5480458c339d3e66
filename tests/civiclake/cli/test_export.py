"""`--output`, and DuckDB's own printing of large results."""

import csv
import io
import json
import time
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from civiclake.cli import workbook
from civiclake.cli.export import print_result
from civiclake.cli.output import RowFormat, print_rows

TEXTS = ["=1+1", "+54 11", "-1,5", "\u00a0@x", "\tx", "", 'a,"b"\r\nc', "a\rb", "ñ\x01\\", "007"]
TEXTS += ["<r><t>x</t></r>", "_x0041_", "{=A1}", "http://a.example", "-5\n=1", None]
EXACT = "1234567890123456789012345678.0123456789"
FAILS_LATE = "SELECT if(range < 200000, range, error('broken')) AS n FROM range(300000)"


def sizes_of_open_files(pid, folder):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().parent == folder:
                yield link.stat().st_size


def parsed(text, form):
    if form is RowFormat.JSON:
        return json.loads(text, parse_float=Decimal)
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("form", [RowFormat.CSV, RowFormat.PLAIN_CSV, RowFormat.JSON])
@pytest.mark.parametrize(
    "query",
    [
        'SELECT text AS "=a", 1 AS id, 2 AS id FROM texts',
        "SELECT text, 1 AS a, 2 AS a FROM texts ORDER BY text DESC",
        "SELECT text FROM texts",
        "SELECT text FROM texts WHERE false",
        f"SELECT {EXACT}::DECIMAL(38, 10), -0.5::DECIMAL(3, 2), 1e-10::DECIMAL(38, 10), true",
        "SELECT unnest(['nan', '-inf', '1e30', '0.1', '3', NULL]::DOUBLE[]), DATE '2026-01-02'",
        "SELECT 2::HUGEINT << 100, NULL, ['nan'::DOUBLE], '{}'::JSON, TIMESTAMP '2026-01-02 03:04'",
        "SELECT range, repeat('x', 100) FROM range(30000)",
    ],
    ids=range(8),
)
def test_duckdb_prints_what_python_would(capsys, query, form):
    db = duckdb.connect()
    db.execute("CREATE TABLE texts AS SELECT unnest(?) AS text", [TEXTS]).fetchall()
    print_rows(db.sql(query).columns, db.sql(query).fetchall(), form)
    expected = parsed(capsys.readouterr().out, form)
    print_result(db.sql(query), form)
    assert parsed(capsys.readouterr().out, form) == expected


def test_a_workbook_is_typed_and_alters_no_text(cli, tmp_path):
    print_rows(["=text"], [[text] for text in TEXTS], output=tmp_path / "t.xlsx")
    book = CalamineWorkbook.from_path(tmp_path / "t.xlsx")
    cells = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [cell for [cell] in cells] == ["=text", *TEXTS[:-1]]
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert {cell.data_type for cell in column if cell.value is not None} == {"s"}

    query = """SELECT 12.5, 7, true, DATE '2026-01-02', TIMESTAMPTZ '2026-01-02 03:04:05-03',
        20123456789012345678, DATE '1810-05-25', 'nan'::DOUBLE, [1], NULL"""
    assert cli("sql", query, "--output", tmp_path / "a.XLSX").stdout == ""
    with (tmp_path / "a.XLSX").open("rb") as file:
        assert list(openpyxl.load_workbook(file).active.values)[1] == (
            *(12.5, 7, True, datetime(2026, 1, 2), datetime(2026, 1, 2, 6, 4, 5)),
            *("20123456789012345678", "1810-05-25", "nan", "[1]", None),
        )


def test_parquet_and_csv_keep_every_digit(cli, tmp_path):
    query = f'SELECT {EXACT}::DECIMAL(38, 10) AS a, sum(9007199254740993) AS a, \'=x\' AS "t"""'
    odd = tmp_path / "o[1]'?\\.parquet"
    cli("sql", query, "--output", odd)
    assert pl.read_parquet(odd.read_bytes()).to_dicts() == [
        {"a": Decimal(EXACT), "a_2": 9007199254740993, 't"': "=x"}
    ]
    cli("sql", query, "--output", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == f'a,a,"t"""\n{EXACT},9007199254740993,\'=x\n'


@pytest.mark.parametrize("other", ["1", "[1]"], ids=["by DuckDB", "by Python"])
def test_plain_csv_leaves_text_unchanged(cli, tmp_path, other):
    query = f"SELECT '+54 11' AS \"=a\", {other} AS b"
    cli("sql", query, "--format", "plain-csv", "--output", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == f"=a,b\n+54 11,{other}\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_killed_writer_leaves_no_file(cli, tmp_path, name):
    (folder := tmp_path / "out").mkdir()
    with cli.start("sql", "FROM range(1000000000000)", "--output", folder / name) as process:
        while not any(size for size in sizes_of_open_files(process.pid, folder)):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert list(folder.iterdir()) == []


def test_an_answers_rows_become_typed_parquet(tmp_path):
    rows = [[Decimal("1.5"), date(2026, 1, 2), None], [Decimal("10.125"), None, None]]
    print_rows(["a", "b", "c"], rows, output=tmp_path / "a.parquet")
    assert [list(row) for row in pl.read_parquet(tmp_path / "a.parquet").rows()] == rows


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_file_is_whole_or_as_it_was(cli, tmp_path, monkeypatch, name):
    monkeypatch.setattr(workbook, "MAX_ROWS", 100)
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / name).write_text("before")
    failed = cli("sql", FAILS_LATE, "--output", folder / name, exit_code=1)
    assert "broken" in failed.stderr or "A sheet holds 100 rows" in failed.stderr
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "before"}


def test_what_a_sheet_or_a_name_cannot_hold_is_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 2)
    cli("sql", "FROM range(2)", "--output", tmp_path / "a.xlsx")
    for query, name, cause in [
        ("FROM range(3)", "b.xlsx", "A sheet holds 2 rows"),
        ("SELECT repeat('x', 40000) AS note", "b.xlsx", "40,000 characters in note"),
        ("SELECT 1", "b.txt", ".parquet, .xlsx or .csv"),
        ("SELECT 1", "none/b.csv", "There is no folder"),
    ]:
        assert cause in cli("sql", query, "--output", tmp_path / name, exit_code=None).stderr
        assert not (tmp_path / name).exists()


def test_a_sorted_result_larger_than_the_memory_limit_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_MEMORY_LIMIT", "100MB")
    query = "SET threads = 2; SELECT range AS n, repeat('x', 100) FROM range(?::INT) ORDER BY -n"
    cli("sql", query, "--param", 2_000_000, "--output", tmp_path / "a.csv")
    written = pl.read_csv(tmp_path / "a.csv", columns=["n"])["n"]
    assert (len(written), written.is_sorted(descending=True)) == (2_000_000, True)


def test_a_query_that_fails_at_once_prints_nothing(cli):
    for form in RowFormat:
        assert cli("sql", "SELECT error('x')::INT", "--format", form, exit_code=1).stdout == ""


def test_a_reader_that_leaves_ends_an_endless_result(cli):
    with cli.start("sql", "FROM range(1000000000000)", "--format", "csv") as process:
        assert process.stdout.readline() == "range\n"
        process.stdout.close()
        assert process.stderr.read() == ""
