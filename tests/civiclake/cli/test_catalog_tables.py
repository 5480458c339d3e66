"""Keeping a table up from the command line, on the local store and on S3 and Glue."""

import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path
from unittest.mock import Mock

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_layout.adoption import adopt_finished
from catalog_layout.commits.inventory import CommitLog
from catalog_layout.schema.tables import Column, Table
from catalog_layout.writes import write
from civiclake.catalog_contents import user_table
from tests.catalog_layout.examples import files_of, numbers, put_parquet

TABLE = "lab_catalog.input_clean_counts"
FOLDER = "lab/input-clean/counts"
on_both_stores = pytest.mark.parametrize("lab", ["local", "glue"], indirect=True)


class Lab:
    def __init__(self, cli, home, folder):
        self.cli, self.home, self.folder = cli, home, folder

    def declare(self, columns="n = 'int'", keys="sample = 'string'"):
        self.home.settings_file.write_text(
            "[[tributaries.lab.tables]]\nbucket = 'input-clean'\nfolder = 'counts'\n"
            f"partition_keys = {{ {keys} }}\ncolumns = {{ {columns} }}\n"
        )

    def write(self, content, *options, **expected):
        file = content if isinstance(content, Path) else self.folder / "rows"
        if isinstance(content, pa.Table):
            pq.write_table(content, file)
        elif isinstance(content, str):
            file.write_text(content)
        return self.cli("catalog", "write", TABLE, file, *options, **expected)

    def rows(self):
        found = self.cli("sql", f"FROM {TABLE} ORDER BY ALL", "--json").json
        return [tuple(row.values()) for row in found]

    def lake(self):
        return self.home.reopened().lake()

    def assert_stays_after_rebuild(self, rows):
        assert self.rows() == rows
        steps = self.cli("catalog", "rebuild", "--apply", "--json").json["steps"]
        assert {step["action"] for step in steps} <= {"declare table"}
        assert self.rows() == rows
        self.cli("catalog", "check")


@pytest.fixture
def lab(request, cli, home, tmp_path, monkeypatch):
    # The hospital's fifteen tables have no part in this, and each takes many calls to Glue.
    monkeypatch.setattr("hospital_lakehouse.runs.views.commit_log", lambda: CommitLog([]))
    if getattr(request, "param", "local") == "glue":
        monkeypatch.setenv("CIVICLAKE_FILES", request.getfixturevalue("aws").new_bucket())
        monkeypatch.setenv("CIVICLAKE_CATALOG", "glue")
    lab = Lab(cli, home, tmp_path)
    lab.declare()
    return lab


@on_both_stores
def test_one_file_holds_many_partitions(lab):
    lab.declare(keys="sample = 'string', day = 'date'")
    rows = "sample,day,n\n007,2026-03-02,1\nb/c,2026-03-02,2\n007,2026-03-09,3\n007,2026-03-02,4\n"
    assert [each["rows"] for each in lab.write(rows, "--json").json] == [2, 1, 1]
    assert {each["status"] for each in lab.write(rows, "--json").json} == {"unchanged"}
    before = lab.rows()
    assert before[1] == (2, "b/c", "2026-03-02")
    for refused, cause in {"b/c,2026-03-02,9": "replace", ",2026-03-02,9": "no value"}.items():
        text = f"sample,day,n\n000,2026-01-01,5\n{refused}\n"
        assert cause in lab.write(text, exit_code=1).stderr
    assert "partition key day" in lab.write("n\n1\n", "-p", "sample=a", exit_code=1).stderr
    assert lab.rows() == before
    lab.write("day,n\n2026-03-02,6\n2026-04-01,7\n", "-p", "sample=007", "--replace")
    assert [row[0] for row in lab.rows()] == [2, 3, 6, 7]


def test_the_warehouse_names_no_file_that_a_drop_deleted(lab):
    lab.write("sample,n\na,1\nb,2\n")
    lab.cli("catalog", "export")
    lab.cli("catalog", "drop", TABLE, "-p", "sample=a", "--apply")
    with duckdb.connect(lab.home.warehouse, read_only=True) as warehouse:
        assert warehouse.sql(f"FROM {TABLE}").fetchall() == [(2, "b")]


@pytest.mark.parametrize("which", [(), ("-p", "sample=a")], ids=["table", "partition"])
def test_an_interrupted_drop_is_reported_and_the_same_command_finishes_it(lab, monkeypatch, which):
    lab.write("sample,n\na,1\nb,2\n")
    lab.cli("catalog", "export")
    lab.home.settings_file.write_text("")
    drop = ("catalog", "drop", TABLE, *which, "--apply")
    with monkeypatch.context() as patch:
        patch.setattr("civiclake.catalog_contents.refresh_warehouse", Mock(side_effect=OSError))
        lab.cli(*drop, exit_code=1)
    assert f"civiclake {' '.join(drop)}" in lab.cli("catalog", "check", exit_code=1).stdout
    lab.cli(*drop)
    with duckdb.connect(lab.home.warehouse, read_only=True) as warehouse:
        views = warehouse.sql("FROM duckdb_views() WHERE schema_name = 'lab_catalog'").fetchall()
        assert (views and warehouse.sql(f"FROM {TABLE}").fetchall()) == [(2, "b")] * bool(which)
    lab.declare()
    lab.cli("catalog", "check")
    lab.cli(*drop, exit_code=1 if which else 0)


def test_a_mart_s_export_can_be_dropped_once_its_definition_has_gone(lab):
    export = Table("openarg", "result-clean", "wells", (Column("n", "bigint"),))
    lab.home.lay_out()
    (definition := lab.home.marts / "wells.sql").write_text("SELECT 1 AS n")
    with lab.lake() as lake:
        write(lake, export, numbers(1))
        assert str(definition) in lab.cli("catalog", "drop", export, exit_code=1).stderr
        definition.unlink()
        lab.cli("catalog", "drop", export, "--apply")
        assert (files_of(lake, "openarg"), lake.catalog.tables()) == ({}, [])
    lab.cli("catalog", "check")


@on_both_stores
def test_partitions_and_tables_are_dropped_for_good(lab):
    lab.declare(keys="sample = 'string', day = 'int'")
    lab.write("sample,day,n\na,1,1\na,2,2\nb,1,3\n")
    lab.write("sample,day,n\na,1,4\n", "--replace")
    drop = ("catalog", "drop", TABLE, "-p", "sample=a")
    assert "Add --apply to drop 2 partitions" in lab.cli(*drop).stdout
    assert len(lab.rows()) == 3
    lab.cli(*drop, "--apply")
    lab.assert_stays_after_rebuild([(3, "b", 1)])
    with lab.lake() as lake:
        assert sum(key.endswith(".parquet") for key in files_of(lake)) == 1
    assert "no partition with sample='a'" in lab.cli(*drop, exit_code=1).stderr
    assert lab.write("sample,day,n\na,1,5\n", "--json").json[0]["status"] == "written"

    lab.home.settings_file.write_text("")
    lab.cli("catalog", "drop", TABLE, "--apply")
    with lab.lake() as lake:
        assert (files_of(lake), TABLE in map(str, lake.catalog.tables())) == ({}, False)


def test_a_drop_finds_a_table_that_only_its_files_remember(lab):
    lab.write("sample,n\na,1\n")
    lab.home.settings_file.write_text("")
    lab.cli("catalog", "rebuild", "--apply")
    lab.cli("catalog", "drop", FOLDER, "--apply")
    with lab.lake() as lake:
        assert files_of(lake) == {}


@on_both_stores
@pytest.mark.parametrize("which", [(), ("-p", "sample=a")], ids=["table", "partition"])
def test_a_partition_that_no_longer_fits_its_table_can_be_dropped(lab, which):
    lab.write("sample,n\na,1\n")
    lab.declare("n = 'date'")
    assert "left out" in lab.cli("catalog", "rebuild", "--apply").stderr
    lab.cli("catalog", "drop", TABLE, *which, "--apply")
    lab.declare()
    lab.assert_stays_after_rebuild([])
    with lab.lake() as lake:
        assert not [key for key in files_of(lake) if key.endswith(".parquet")]


def test_a_drop_leaves_the_files_of_another_tool(lab):
    with lab.lake() as lake:
        put_parquet(lake, f"{FOLDER}/sample=a/theirs", pa.table({"n": pa.array([1], pa.int32())}))
        lab.cli("catalog", "register", TABLE)
        assert "kept" in lab.cli("catalog", "drop", TABLE, "-p", "sample=a", "--apply").stdout
        assert (lab.rows(), f"{FOLDER}/sample=a/theirs" in files_of(lake)) == ([], True)
    assert lab.cli("catalog", "register", TABLE, "--json").json[0]["status"] == "written"


@on_both_stores
def test_columns_are_widened_in_place(lab):
    lab.declare("n = 'int', x = 'float', price = 'decimal(5,2)', count = 'smallint'")
    lab.write("sample,n,x,price,count\na,1,0.5,1.25,7\n")
    lab.declare("n = 'bigint', x = 'double', price = 'decimal(12,4)', count = 'decimal(9,1)'")
    lab.assert_stays_after_rebuild([(1, 0.5, 1.25, 7, "a")])
    lab.write("sample,n,x,price,count\nb,5000000000,0.25,12345.0625,0.5\n")
    assert lab.rows()[1] == (5000000000, 0.25, 12345.0625, 0.5, "b")
    lab.declare("n = 'int', x = 'double', price = 'decimal(12,4)', count = 'decimal(9,1)'")
    refusal = lab.write("sample,n,x,price,count\nc,1,1,1,1\n", exit_code=1).stderr
    assert "would change from BIGINT to INTEGER" in refusal


@on_both_stores
def test_a_write_widens_a_column_and_a_rebuild_a_partition_key(lab):
    lab.declare(keys="run = 'int'")
    lab.write("run,n\n1,1\n")
    lab.declare("n = 'bigint'", keys="run = 'int'")
    lab.write("run,n\n2,5000000000\n")
    lab.declare("n = 'bigint'", keys="run = 'bigint'")
    lab.cli("catalog", "rebuild", "--apply")
    lab.write("run,n\n6000000000,3\n")
    lab.assert_stays_after_rebuild([(1, 1), (3, 6000000000), (5000000000, 2)])


@on_both_stores
def test_a_file_that_lacks_a_later_column_is_backfilled(lab):
    lab.declare("n = 'bigint', note = 'string'")
    assert "--missing-as-null" in lab.write("sample,n\na,1\n", exit_code=1).stderr
    lab.write("sample,n\na,1\n", "--missing-as-null")
    lab.write(numbers(2), "-p", "sample=b", "--missing-as-null")
    with lab.lake() as lake:
        put_parquet(lake, f"{FOLDER}/sample=c/theirs", numbers(3))
    lab.cli("catalog", "register", TABLE, exit_code=1)
    lab.cli("catalog", "register", TABLE, "--missing-as-null")
    assert lab.rows() == [(1, None, "a"), (2, None, "b"), (3, None, "c")]
    assert (
        "not declared"
        in lab.write("sample,n,nte\nd,1,x\n", "--missing-as-null", exit_code=1).stderr
    )


@on_both_stores
def test_a_sheet_of_a_workbook(lab, tmp_path):
    lab.declare("code = 'string', x = 'double', at = 'timestamp'")
    book = openpyxl.Workbook()
    for row in (["Readings"], [], ["Code", "X", "At"], ["007", 1.234, datetime(2026, 3, 2, 4, 5)]):
        book.active.append(row)
    book.save(file := tmp_path / "rows.xlsx")
    lab.write(file, "-p", "sample=a")
    [(code, x, at, _)] = lab.rows()
    assert (code, float(x), datetime.fromisoformat(at)) == (
        "007",
        1.234,
        datetime(2026, 3, 2, 4, 5),
    )
    other = book.create_sheet("Other")
    other.append(["code", "x", "at"])
    other.append(["z", 2, None])
    book.save(file)
    assert "--sheet" in lab.write(file, "-p", "sample=b", exit_code=1).stderr
    assert lab.write(file, "-p", "sample=b", "--sheet", "Other", "--json").json["rows"] == 1


@pytest.mark.parametrize(
    ("mark", "cells", "expected"), [(".", ["1.200", "007"], [7, 1200]), (",", ["1,200"], [1200])]
)
def test_a_stated_thousands_mark(lab, mark, cells, expected):
    lab.declare("n = 'decimal(8,3)'")
    lab.write("sample;n\n" + "".join(f"a;{cell}\n" for cell in cells), "--group-char", mark)
    assert [row[0] for row in lab.rows()] == expected


def test_times_with_a_zone_are_stored_as_utc(lab, monkeypatch):
    monkeypatch.setenv("TZ", "America/Lima")
    lab.declare("at = 'timestamp'")
    moment = datetime(2026, 1, 2, 3, 4, 5, tzinfo=timezone(timedelta(hours=2)))
    lab.write(f"sample,at\na,{moment.isoformat()}\nb,2026-01-02T01:04:05Z\n")
    for unit in ("us", "ns"):
        column = pa.array([moment], pa.timestamp(unit, "+02:00"))
        lab.write(pa.table({"at": column}), "-p", f"sample={unit}")
    assert [datetime.fromisoformat(at) for at, _ in lab.rows()] == [
        datetime(2026, 1, 2, 1, 4, 5)
    ] * 4


def test_the_index_column_of_pandas_is_left_out(lab):
    lab.write(",sample,n\n0,a,1\n3,a,2\n")
    lab.write(pa.table({"n": [3], "__index_level_0__": [9]}), "-p", "sample=b")
    assert lab.rows() == [(1, "a"), (2, "a"), (3, "b")]
    assert "not declared" in lab.write(",sample,n\nNorth,c,1\nSouth,c,2\n", exit_code=1).stderr


def test_no_row_is_taken_for_a_footnote_or_a_total(lab):
    lab.declare("site = 'string', n = 'int'")
    text = "site,n\nNorth,1\nSouth,2\nTotal,3\n*Annex,\n\nWest lab,\n"
    lab.write(text, "-p", "sample=a")
    assert {row[0] for row in lab.rows()} == {"North", "South", "Total", "*Annex", "West lab"}


def test_a_last_row_called_total_is_neither_summed_nor_dropped_unasked(lab):
    lab.declare("site = 'string', n = 'int'")
    text = "site,n\nNorth,1\nSouth,2\nTotal,3\n"
    assert "--footer-rows 1" in lab.write(text, "-p", "sample=a", exit_code=1).stderr
    assert lab.write(text, "-p", "sample=a", "--footer-rows", 1, "--json").json["rows"] == 2
    assert lab.write(text, "-p", "sample=b", "--keep-all-rows", "--json").json["rows"] == 3


def test_floats_keep_every_digit_that_was_written(lab):
    lab.declare("x = 'float', y = 'double'")
    cells = ["0.1,0.1", "0.100000001,0.10000000000000001", "16777216,1.000000000000000056e-01"]
    lab.write("x,y\n" + "\n".join([*cells, "0,-0.0", "3e10,1E-300\n"]), "-p", "sample=a")
    assert len(lab.rows()) == 5


@on_both_stores
def test_an_overwritten_file_is_not_called_unchanged(lab):
    lab.declare("n = 'bigint'")
    table = user_table(lab.home.reopened(), TABLE)
    with lab.lake() as lake:
        outcomes = []
        for rows in (numbers(1, 2, 3), numbers(1, 2, 3), numbers(3, 2, 1)):
            put_parquet(lake, f"{FOLDER}/sample=a/theirs", rows)
            lake.storage.write(f"_finished/{FOLDER}/sample=a/_SUCCESS", b"")
            outcomes += map(str, adopt_finished(lake, table))
        assert [text.split()[0] for text in outcomes[:2]] == ["written:", "unchanged:"]
        assert "overwritten" in outcomes[2]
        put_parquet(lake, f"{FOLDER}/sample=a/theirs", numbers(*range(50)))
    assert "overwritten" in lab.cli("catalog", "check", exit_code=1).stdout
    assert (
        lab.cli("catalog", "register", TABLE, "--replace", "--json").json[0]["status"] == "replaced"
    )
    lab.cli("catalog", "check")


@pytest.mark.parametrize("name", ["a?b", "a\\b [1]", "a*#%20"])
def test_a_home_may_have_any_name(lab, tmp_path, monkeypatch, name):
    lab.write("sample,n\nbeside,1\n")
    for twin in ("a_b", name):  # A pattern must not find the twin's files too.
        shutil.copytree(lab.home.path, tmp_path / twin)
    monkeypatch.setenv("CIVICLAKE_HOME", str(tmp_path / name))
    lab.write("sample,n\nown,2\n")
    lab.assert_stays_after_rebuild([(1, "beside"), (2, "own")])
    lab.cli("catalog", "export")
    assert (tmp_path / name / "warehouse.duckdb").stat().st_size
