"""The Iceberg mirror of users' tables, read back by Polars."""

import itertools
import shutil
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pytest
from msgspec.structs import replace
from pyiceberg.schema import Schema

from catalog_layout.adoption import adopt
from catalog_layout.iceberg import snapshots
from catalog_layout.lake import Lake
from catalog_layout.schema.tables import Column
from catalog_layout.writes import apply_drop, plan_drop, write, write_partitions
from tests.catalog_layout.children import mirror_of, refresh_mirror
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
from tests.catalog_layout.iceberg.rest_catalog import rest_catalog

NAME = "lab.input_clean_counts"
NO_TIME = timedelta()


def refresh(lake, *arguments, **options):
    return {each.table: each.status for each in refresh_mirror(lake, *arguments, **options)}


def check(lake):
    with mirror_of(lake) as mirror:
        return mirror.check()


@pytest.fixture
def place(request, tmp_path, monkeypatch):
    if getattr(request, "param", "sqlite") == "sqlite":
        return tmp_path / "lake/files", tmp_path / "lake/catalog.sqlite", tmp_path / "lake/scratch"
    monkeypatch.setenv("PYICEBERG_CATALOG__CIVICLAKE__TYPE", "glue")
    return request.getfixturevalue("aws").new_bucket(), "glue", tmp_path / "lake/scratch"


@pytest.fixture
def lake(any_lake):
    return any_lake


@pytest.fixture
def engine(request, place, outsider, tmp_path):
    if place[1] == "glue":
        return outsider(aws=request.getfixturevalue("aws"))
    (tmp_path / "lake").mkdir(exist_ok=True)
    return outsider(tmp_path / "lake/iceberg.sqlite")


@pytest.mark.parametrize("place", ["sqlite", "glue"], indirect=True)
def test_a_refresh_is_one_snapshot_of_each_table_that_changed(lake, engine):
    write(lake, TOTALS, numbers(9))
    for sample in ("a/b =%ñ", "c"):
        write_counts(lake, sample, 1)
    put_parquet(lake, f"{COUNTS.location}/sample=theirs/part-0", numbers(5))
    adopt(lake, COUNTS, f"{COUNTS.location}/sample=theirs")
    data = files_of(lake)
    assert set(refresh(lake).values()) == {"created"}
    assert files_of(lake) == data
    assert not [key for key in files_of(lake, "_iceberg") if key.endswith(".parquet")]
    before = rows_of(lake, COUNTS)

    write_counts(lake, "c", 2, 3, replace=True)
    write_counts(lake, "d", 4)
    assert [difference.table for difference in check(lake)] == [NAME, NAME]
    assert refresh(lake) == {NAME: "updated", "lab.result_clean_totals": "unchanged"}
    assert (set(refresh(lake).values()), check(lake)) == ({"unchanged"}, [])
    first, _ = engine.snapshots(NAME)
    assert engine.rows(NAME) == rows_of(lake, COUNTS)
    assert engine.rows(NAME, snapshot_id=first) == before
    assert engine.rows("lab.result_clean_totals") == [(9,)]
    assert engine.catalog.load_table(NAME).properties["gc.enabled"] == "false"

    apply_drop(lake, plan_drop(lake, COUNTS, {"sample": "c"}))
    apply_drop(lake, plan_drop(lake, TOTALS))
    assert refresh(lake) == {NAME: "updated", "lab.result_clean_totals": "dropped"}
    assert (engine.rows(NAME), len(engine.snapshots(NAME))) == (rows_of(lake, COUNTS), 1)
    assert engine.catalog.list_tables("lab") == [("lab", "input_clean_counts")]


def test_every_type_and_kind_of_key(lake, engine):
    row = {
        "tiny": 7,
        "price": Decimal("1234567890123456789.0123456789"),
        "cents": Decimal("1.25"),
        "codes": ["a", None],
        "at": datetime(2026, 1, 2, 3, 4, 5, 6),
        "ratio": 0.5,
        "order": True,
        "raw": b"\0",
    }
    kinds = "tinyint decimal(38,10) decimal(5,2) array<string> timestamp float boolean binary"
    table = with_columns(DAILY, **dict(zip(row, kinds.split(), strict=True)))
    write(lake, table, pa.Table.from_pylist([row]), {"sample": "s", "day": "2026-03-02"})
    refresh(lake)
    assert engine.rows("lab.input_clean_daily") == [(*row.values(), "s", date(2026, 3, 2))]
    scan = engine.catalog.load_table("lab.input_clean_daily").scan
    assert [len(scan(f"day = '2026-03-0{day}'").plan_files()) for day in (2, 3)] == [1, 0]


def test_added_and_widened_columns_follow(lake, engine):
    write(lake, with_columns(COUNTS, n="int"), numbers(1), {"sample": "old"})
    refresh(lake)
    wider = with_columns(COUNTS, note="string", n="bigint")
    write(lake, wider, pa.table({"n": [2**40], "note": ["x"]}), {"sample": "new"})
    refresh(lake)
    assert set(engine.scan(NAME).collect().rows()) == {(None, 1, "old"), ("x", 2**40, "new")}


@pytest.mark.parametrize(
    ("declared", "column", "found"),
    [
        ("double[][]", pa.array([[[1]]], pa.list_(pa.list_(pa.int32()))), "INTEGER[][]"),
        ("timestamp", pa.array([1], pa.timestamp("ns")), "TIMESTAMP_NS"),
        ("float[]", pa.array([[1, 2]], pa.list_(pa.float32(), 2)), "FLOAT[2]"),
    ],
)
def test_a_column_that_other_engines_cannot_read_is_not_mirrored(lake, declared, column, found):
    table = with_columns(COUNTS, n=declared)
    put_parquet(lake, f"{table.location}/sample=s/x", pa.table({"n": column}))
    adopt(lake, table, f"{table.location}/sample=s")
    [failed] = refresh_mirror(lake)
    assert f"has column n as {found}," in failed.problem


def test_a_table_that_iceberg_would_misread_fails_alone(lake, engine):
    write(lake, TOTALS, numbers(9))
    put_parquet(lake, f"{COUNTS.location}/sample=s/x", pa.table({"N": [1]}))
    adopt(lake, COUNTS, f"{COUNTS.location}/sample=s")
    failed, created = refresh_mirror(lake)
    assert ("spells column n as N" in failed.problem, created.status) == (True, "created")
    write_counts(lake, "s", 2, replace=True)
    assert (refresh(lake)[NAME], engine.rows(NAME)) == ("created", [(2, "s")])


def test_clean_up_spares_a_file_for_as_long_as_a_snapshot_names_it(lake, engine, monkeypatch):
    let_time_pass(monkeypatch, days=2)
    [old] = write_counts(lake, "s", 1).partition.file_keys
    refresh(lake)
    write_counts(lake, "s", 2, replace=True)
    refresh(lake)
    write_counts(lake, "s", 2)
    assert engine.rows(NAME, snapshot_id=engine.snapshots(NAME)[0]) == [(1, "s")]
    refresh(lake, NO_TIME)
    write_counts(lake, "s", 2)
    assert (old in files_of(lake), len(engine.snapshots(NAME))) == (False, 1)
    assert sum(key.endswith(".avro") for key in files_of(lake, "_iceberg")) == 2


def test_an_abandoned_mirror_stops_sparing_files(lake, engine, monkeypatch):
    [old] = write_counts(lake, "s", 1).partition.file_keys
    refresh(lake)
    write_counts(lake, "s", 2, replace=True)
    for days in (13, 15):
        let_time_pass(monkeypatch, days=days)
        write_counts(lake, "s", 2)
        assert (old in files_of(lake)) == (days == 13)
    refresh(lake)
    assert (engine.rows(NAME), len(engine.snapshots(NAME))) == ([(2, "s")], 1)


def test_a_refresh_touches_only_what_changed_and_manifests_stay_few(lake, engine, monkeypatch):
    monkeypatch.setattr(snapshots, "PARTITIONS_PER_MANIFEST", 4)
    write_counts(lake, "0", 0)
    refresh(lake)
    write_partitions(lake, COUNTS, pa.table({"n": range(16), "sample": list(map(str, range(16)))}))
    refresh(lake)
    touched = []
    for method in ("open", "write"):
        real = getattr(lake.storage, method)
        spy = partial(lambda real, key, *rest: touched.append(key) or real(key, *rest), real)
        monkeypatch.setattr(lake.storage, method, spy)
    for sample in "0123456":
        write_counts(lake, sample, 99, replace=True)
        touched.clear()
        refresh(lake)
        assert len({key for key in touched if key.endswith(".parquet")}) <= 8
        assert len({key for key in touched if "-manifest-" in key}) == 2  # One read, one written.
    table = engine.catalog.load_table(NAME)
    assert 1 < len(table.current_snapshot().manifests(table.io)) <= 4
    assert engine.rows(NAME) == rows_of(lake, COUNTS)


@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
def test_a_moved_or_copied_lake_gets_a_mirror_of_its_own(lake, outsider, tmp_path, relocate):
    def old_place():
        return {path: path.read_bytes() for path in tmp_path.glob("lake/**/*") if path.is_file()}

    write_counts(lake, "s", 1)
    refresh(lake)
    lake.close()
    relocate(tmp_path / "lake", tmp_path / "other")
    before = old_place()
    with Lake.in_folder(tmp_path / "other") as other:
        assert [difference.detail for difference in check(other)] == ["is not in the mirror"]
        write_counts(other, "t", 2)
        assert refresh(other) == {NAME: "created"}
    assert old_place() == before
    shutil.rmtree(tmp_path / "lake", ignore_errors=True)
    assert outsider(tmp_path / "other/iceberg.sqlite").rows(NAME) == [(1, "s"), (2, "t")]


@pytest.mark.parametrize(
    "lost", ["iceberg.sqlite", "files/_iceberg/**/*.*", "**/_pins.json", "**/*.avro"]
)
def test_any_part_of_the_mirror_can_be_deleted(lake, outsider, tmp_path, lost):
    write_counts(lake, "s", 1)
    refresh(lake)
    for path in (tmp_path / "lake").glob(lost):
        path.unlink()
    write_counts(lake, "t", 2)
    refresh(lake)
    assert outsider(tmp_path / "lake/iceberg.sqlite").rows(NAME) == [(1, "s"), (2, "t")]


def test_what_another_program_wrote_is_undone_and_its_own_tables_are_left_alone(
    lake, engine, tmp_path
):
    write_counts(lake, "s", 1)
    refresh(lake)
    engine.catalog.load_table(NAME).delete("sample = 's'")
    assert "lacks 1" in check(lake)[0].detail
    theirs = engine.catalog.create_table(
        "lab.result_clean_totals", Schema(), str(tmp_path / "theirs")
    )
    write(lake, TOTALS, numbers(9))
    assert refresh(lake) == {NAME: "updated", "lab.result_clean_totals": "failed"}
    assert engine.rows(NAME) == [(1, "s")]
    apply_drop(lake, plan_drop(lake, TOTALS))
    refresh(lake)
    assert engine.catalog.load_table(theirs.name()).metadata_location == theirs.metadata_location


def test_a_rest_catalog_s_own_file_io_does_not_make_its_tables_ours(lake, tmp_path, monkeypatch):
    with rest_catalog(tmp_path) as (url, behind_it):
        monkeypatch.setenv("PYICEBERG_CATALOG__CIVICLAKE__URI", url)
        behind_it.create_namespace("lab")
        theirs = behind_it.create_table(NAME, pa.schema({"n": pa.int64()}), f"{tmp_path}/theirs")
        theirs.append(numbers(7))
        write_counts(lake, "s", 1)
        write(lake, TOTALS, numbers(9))
        assert refresh(lake) == {NAME: "failed", "lab.result_clean_totals": "created"}
        apply_drop(lake, plan_drop(lake, COUNTS))
        write(lake, TOTALS, numbers(8), replace=True)
        assert refresh(lake) == {"lab.result_clean_totals": "updated"}
        assert behind_it.load_table(NAME).scan().to_arrow() == numbers(7)
        assert behind_it.load_table("lab.result_clean_totals").scan().to_arrow() == numbers(8)


@pytest.mark.parametrize("place", ["glue"], indirect=True)
def test_glue_is_asked_to_delete_nothing_and_gets_short_comments(lake, aws):
    described = Column("n", "bigint", "Two\nlines. " + "x" * 300)
    write(lake, replace(TOTALS, columns=(described,)), numbers(9))
    with mirror_of(lake, declared=[replace(TOTALS, columns=(described,))]) as mirror:
        assert [each.status for each in mirror.refresh()] == ["created"]
        assert mirror.check() == []
    assert "DeleteTable" not in [operation for operation, _ in aws.calls]
    stored = aws.client("glue").get_table(DatabaseName="lab", Name="result_clean_totals")
    [column] = stored["Table"]["StorageDescriptor"]["Columns"]
    assert column["Comment"] == ("Two lines. " + "x" * 300)[:255]


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_a_killed_refresh_shows_old_or_new_and_the_next_finishes(lake, engine, processes, stride):
    write_counts(lake, "s", 0)
    refresh(lake)
    for number, step in enumerate(itertools.count(1, stride), 1):
        write_counts(lake, "s", number, replace=True)
        was_killed = processes.killed_at(step, partial(refresh_mirror, retention=NO_TIME))
        assert engine.rows(NAME) in ([(number - 1, "s")], [(number, "s")])
        refresh(lake, NO_TIME)
        assert (engine.rows(NAME), check(lake)) == ([(number, "s")], [])
        if not was_killed:
            break
    assert number > 2
