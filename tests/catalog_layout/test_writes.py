from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catalog_layout.adoption import adopt, adopt_all, adopt_finished, values_of
from catalog_layout.commits.journal import finish_all
from catalog_layout.errors import NewerFormatError, PartitionConflictError, SchemaMismatchError
from catalog_layout.reader import open_reader
from catalog_layout.schema.partitions import partition_location
from catalog_layout.writes import apply_drop, plan_drop, remove_table, write
from tests.catalog_layout.examples import (
    COUNTS,
    DAILY,
    TOTALS,
    files_of,
    let_time_pass,
    numbers,
    put_parquet,
    rows_of,
    with_columns,
    write_counts,
)


def test_write_repeat_conflict_and_replace(any_lake):
    first = write_counts(any_lake, "s", 1, 2)
    before = files_of(any_lake)
    assert write_counts(any_lake, "s", 2, 1).status == "unchanged"
    with pytest.raises(PartitionConflictError, match="sample='s'"):
        write_counts(any_lake, "s", 1, 1)
    assert files_of(any_lake) == before
    second = write_counts(any_lake, "s", 3, replace=True)
    assert (first.status, second.status) == ("written", "replaced")
    assert second.partition.location != first.partition.location
    assert rows_of(any_lake, COUNTS) == [(3, "s")]
    assert write_counts(any_lake, "s", 1, 2, replace=True).status == "replaced"


def test_an_unpartitioned_table_can_be_redeclared_and_removed(any_lake):
    write(any_lake, TOTALS, numbers(1))
    renamed = with_columns(TOTALS, label="string")
    rows = pa.table({"label": ["x"]})
    assert write(any_lake, renamed, rows, replace=True, redeclare=True).status == "replaced"
    assert write(any_lake, renamed, rows, replace=True, redeclare=True).status == "unchanged"
    assert rows_of(any_lake, TOTALS) == [("x",)]
    remove_table(any_lake, renamed)
    assert (any_lake.catalog.tables(), files_of(any_lake)) == ([], {})


def test_every_type_round_trips_from_polars(lake):
    row = {
        "i": 7,
        "price": Decimal("1234567890123456789.0123456789"),
        "codes": ["a", None],
        "day": date(2026, 1, 2),
        "at": datetime(2026, 1, 2, 3, 4, 5, 6),
        "ratio": 0.1,
        "order": True,
        "raw": b"\0",
        "blank": None,
    }
    kinds = "int decimal(38,10) array<string> date timestamp double boolean binary date"
    table = with_columns(TOTALS, **dict(zip(row, kinds.split(), strict=True)))
    write(lake, table, pl.DataFrame([row]).select(reversed(row)))
    assert rows_of(lake, table) == [tuple(row.values())]


@pytest.mark.parametrize(
    ("kind", "columns", "difference"),
    [
        ("int", {"m": [1]}, "'m' is not declared; column n INTEGER is missing"),
        ("int", {"n": ["1"]}, "n is VARCHAR, but is declared INTEGER"),
        ("int", {"n": [1], "N": [2]}, "twice|not declared"),
        ("int", {"n": [2**40]}, "cannot hold 1099511627776"),
        ("int", {"n": [1.5]}, r"cannot hold 1\.5"),
        ("double", {"n": [2**53 + 1]}, "cannot hold"),
        ("decimal(5,1)", {"n": [Decimal("1.25")]}, "cannot hold"),
        ("array<tinyint>", {"n": [[1, 300]]}, "cannot hold"),
        ("date", {"n": [datetime(2026, 1, 1, tzinfo=UTC)]}, "TIME ZONE"),
        ("timestamp", {"n": pa.array([1], pa.timestamp("ns", "UTC"))}, "cannot hold"),
        ("int", {"n": [1], "__index_level_0__": ["label"]}, "not declared"),
        ("int", {"n": [1, 2], "sample": ["s", "other"]}, "sample=s, but a row has other"),
    ],
)
def test_data_that_does_not_fit_is_refused_with_the_difference(lake, kind, columns, difference):
    with pytest.raises(SchemaMismatchError, match=difference):
        write(lake, with_columns(COUNTS, n=kind), pa.table(columns), {"sample": "s"})
    assert files_of(lake) == {}


def test_old_partitions_read_an_added_column_as_null(lake):
    write_counts(lake, "old", 1)
    wider = with_columns(COUNTS, note="string", n="bigint")
    write(lake, wider, pa.table({"n": [2], "note": ["x"]}), {"sample": "new"})
    assert rows_of(lake, COUNTS) == [("x", 2, "new"), (None, 1, "old")]
    same = pa.table({"n": [1], "note": [None]})
    assert write(lake, wider, same, {"sample": "old"}).status == "unchanged"


@pytest.mark.parametrize("place", ["sqlite", "glue"], indirect=True)
def test_awkward_values_round_trip(any_lake):
    values = ["../../x", "a=b/c", " ñ ", "007", "NULL", "*", "it's", "é" * 1024]
    for number, value in enumerate(values):
        write_counts(any_lake, value, number)
    with open_reader(any_lake) as reader:
        for number, value in enumerate(values):
            found = reader.query(f"FROM {COUNTS} WHERE sample = ?", [value]).fetchall()
            assert found == [(number, value)]


@settings(max_examples=200, derandomize=True, database=None)
@given(st.text(st.characters(min_codepoint=3, codec="utf-8"), min_size=1, max_size=15))
def test_any_value_is_one_folder_that_reads_back(value):
    location = partition_location(COUNTS, [value])
    assert location.rpartition("/")[0] == COUNTS.location
    assert values_of(COUNTS, location) == (value,)


def test_a_replaced_version_outlives_running_queries_by_a_day(lake, monkeypatch):
    old = write_counts(lake, "s", 1).partition
    write_counts(lake, "s", 2, replace=True)
    let_time_pass(monkeypatch, hours=23)
    write_counts(lake, "s", 2)
    assert old.file_keys[0] in files_of(lake)
    let_time_pass(monkeypatch, hours=25)
    write_counts(lake, "s", 2)
    assert len(files_of(lake)) == 2
    assert rows_of(lake, COUNTS) == [(2, "s")]


def test_a_drop_deletes_no_file_until_the_running_queries_have_ended(lake):
    write_counts(lake, "s", 1)
    with ThreadPoolExecutor(1) as pool, open_reader(lake) as reader:
        with reader.result(f"FROM {COUNTS}") as result:
            dropping = pool.submit(remove_table, lake, COUNTS)
            while lake.catalog.count(COUNTS):
                assert not dropping.done()
            with pytest.raises(TimeoutError):
                dropping.result(0.2)
            assert result.fetchall() == [(1, "s")]
        dropping.result()
    assert files_of(lake, "") == {}


def test_a_query_that_runs_too_long_keeps_its_files_until_later(lake, monkeypatch, caplog):
    monkeypatch.setattr("catalog_layout.lake.WAIT_FOR_QUERIES_SECONDS", 0)
    write_counts(lake, "s", 1)
    with open_reader(lake) as reader, reader.result(f"FROM {COUNTS}") as result:
        apply_drop(lake, plan_drop(lake, COUNTS))
        assert result.fetchall() == [(1, "s")]
    assert "kept for a day" in caplog.text
    finish_all(lake)
    assert files_of(lake, "") == {}


@pytest.mark.parametrize("damage", [b"", b"not parquet at all", None])
def test_replacing_mends_a_damaged_file(lake, damage):
    (key,) = write_counts(lake, "s", 1).partition.file_keys
    lake.storage.delete([key]) if damage is None else lake.storage.write(key, damage)
    assert write_counts(lake, "s", 1, replace=True).status == "replaced"


def test_a_newer_record_is_refused(lake):
    write_counts(lake, "s", 1)
    lake.storage.write(f"{COUNTS.location}/sample=s/_commit.json", b'{"format": 3}')
    with pytest.raises(NewerFormatError):
        write_counts(lake, "s", 1)


@pytest.mark.parametrize("place", ["sqlite", "glue"], indirect=True)
def test_files_of_another_tool_are_adopted_in_place(any_lake):
    folder = f"{DAILY.location}/sample=00 ñ%2F7/day=2026-01-02"
    put_parquet(any_lake, f"{folder}/part-0.parquet", numbers(1))
    put_parquet(any_lake, f"{folder}/000001_0", pa.table({"N": pa.array([2], pa.int32())}))
    any_lake.storage.write(f"{folder}/_SUCCESS", b"")
    before = files_of(any_lake)
    values = {"sample": "00 ñ/7", "day": date(2026, 1, 2)}
    assert [each.status for _ in "12" for each in adopt_all(any_lake, DAILY)] == [
        "written",
        "unchanged",
    ]
    write(any_lake, DAILY, numbers(3), values | {"sample": "z"})
    assert [row[:2] for row in rows_of(any_lake, DAILY)] == [(1, "00 ñ/7"), (2, "00 ñ/7"), (3, "z")]
    write(any_lake, DAILY, numbers(4), values, replace=True)
    assert adopt(any_lake, DAILY, folder).status == "unchanged"
    assert [row[0] for row in rows_of(any_lake, DAILY)] == [3, 4]
    assert before.items() <= files_of(any_lake).items()


@pytest.mark.parametrize("named", [None, {"sample": "a b"}])
def test_two_folders_of_one_partition_are_both_refused(lake, named):
    for value in ("a b", "a%20b"):
        put_parquet(lake, f"{COUNTS.location}/sample={value}/x", numbers(1))
    lake.storage.write(f"_finished/{COUNTS.location}/sample=a b/_SUCCESS", b"")
    outcomes = [*adopt_all(lake, COUNTS, named, replace=True), *adopt_finished(lake, COUNTS)]
    assert ["both stand for" in str(each) for each in outcomes] == [True] * 3
    assert lake.catalog.count(COUNTS) == 0


@pytest.mark.parametrize("name", ["file_index", "filename", "file_row_number"])
def test_an_adopted_column_may_be_named_as_one_of_duckdb_s_own(lake, name):
    table = with_columns(COUNTS, **{name: "bigint"})
    for sample, value in (("a", 1), ("b", 0)):
        put_parquet(lake, f"{table.location}/sample={sample}/x", pa.table({name: [value]}))
        adopt(lake, table, f"{table.location}/sample={sample}")
    assert rows_of(lake, table) == [(0, "b"), (1, "a")]


def test_announced_partitions_are_adopted_and_a_bad_one_stops_no_other(lake):
    folders = {name: f"{COUNTS.location}/sample={name}" for name in "abcde"}
    put_parquet(lake, f"{folders['a']}/x", pa.table({"n": ["text"]}))
    put_parquet(lake, f"{folders['b']}/x", pa.table({"n": [1], "sample": ["a"]}))
    lake.storage.write(f"{folders['c']}/x", b"n\n1\n")
    put_parquet(lake, f"{folders['d']}/x", numbers(4))
    put_parquet(lake, f"{folders['e']}/x", numbers(5))
    for name in "abcd":
        lake.storage.write(f"_finished/{folders[name]}/_SUCCESS", b"")
    a, b, c, d = adopt_finished(lake, COUNTS)
    assert "n is VARCHAR" in str(a)
    assert "a row has a" in str(b)
    assert "not a whole Parquet file" in str(c)
    assert (d.rows, rows_of(lake, COUNTS)) == (1, [(4, "d")])
    assert list(adopt_finished(lake, COUNTS)) == []
    lake.catalog.drop(COUNTS)
    retried, *_ = adopt_finished(lake, with_columns(COUNTS, n="string"))
    assert (retried.status, retried.partition.values) == ("written", ("a",))
