"""`catalog check` and `catalog rebuild`."""

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from catalog_layout.adoption import adopt
from catalog_layout.commits.check import Mismatch, check
from catalog_layout.commits.inventory import CommitLog, committed_tables
from catalog_layout.commits.rebuild import apply_rebuild, plan_rebuild
from catalog_layout.commits.record import Commit
from catalog_layout.writes import Files, commit_files, erase_replaced, latest_commit, write
from tests.catalog_layout.examples import (
    COUNTS,
    DAILY,
    TOTALS,
    entry,
    files_of,
    numbers,
    put_parquet,
    rows_of,
    with_columns,
    write_counts,
)

LOGS = [CommitLog([COUNTS, TOTALS])]


def rebuild(lake, logs=LOGS):
    plan = plan_rebuild(lake, logs)
    apply_rebuild(lake, plan)
    assert list(plan_rebuild(lake, logs).steps()) == []
    return plan


def test_check_finds_each_kind_of_problem(any_lake):
    lost, drifted = (write_counts(any_lake, sample, 1).partition for sample in "ab")
    write_counts(any_lake, "c", 1)
    write_counts(any_lake, "c", 2, replace=True)
    any_lake.storage.write("lab/input-raw/upload/reads.fastq", b"")
    assert check(any_lake, LOGS) == []

    any_lake.storage.delete(lost.file_keys)
    put_parquet(any_lake, drifted.file_keys[0], pa.table({"n": ["text"]}))
    put_parquet(any_lake, f"{COUNTS.location}/sample=d/x.parquet", numbers(1))
    put_parquet(any_lake, "lab/input-clean/unheard/x.parquet", numbers(1))
    any_lake.catalog.declare([DAILY])
    expected = [
        (Mismatch.PARTITION_WITHOUT_FILES, "sample=a"),
        (Mismatch.SCHEMA_DRIFT, "n is VARCHAR"),
        (Mismatch.FILES_WITHOUT_PARTITION, "sample=d"),
        (Mismatch.ORPHANED_TABLE, DAILY.name),
        (Mismatch.FILES_WITHOUT_PARTITION, "unheard"),
    ]
    for problem, (kind, text) in zip(check(any_lake, LOGS), expected, strict=True):
        assert problem.kind == kind
        assert text in problem.table + problem.detail


def test_rebuild_restores_the_latest_commits_and_nothing_else(any_lake):
    write_counts(any_lake, "a", 1)
    write_counts(any_lake, "a", 2, replace=True)
    write(any_lake, TOTALS, numbers(9))
    put_parquet(any_lake, f"{COUNTS.location}/sample=b/x", numbers(3))
    adopt(any_lake, COUNTS, f"{COUNTS.location}/sample=b")
    before = files_of(any_lake)
    for table in (COUNTS, TOTALS):
        any_lake.catalog.drop(table)
    any_lake.catalog.register([entry(DAILY, "old", "2020-01-01"), entry(COUNTS, "phantom")])

    assert len(list(plan_rebuild(any_lake, LOGS).steps())) == 6
    assert any_lake.catalog.tables() == [COUNTS, DAILY]
    rebuild(any_lake)
    assert any_lake.catalog.tables() == [COUNTS, TOTALS]
    assert (rows_of(any_lake, COUNTS), rows_of(any_lake, TOTALS)) == ([(2, "a"), (3, "b")], [(9,)])
    assert files_of(any_lake) == before
    assert check(any_lake, LOGS) == []


def test_a_commit_with_a_missing_file_is_left_out_whole(lake):
    runs = [[entry(DAILY, sample, "2026-01-01"), entry(COUNTS, sample)] for sample in "ab"]
    for partition in (*runs[0], runs[1][1]):
        put_parquet(lake, partition.file_keys[0], numbers(1))
    lake.catalog.register(runs[1])
    for number, run in enumerate(runs):
        lake.storage.write(f"lab/manifests/{number}.json", Commit.of(run).encode())
    plan = rebuild(lake, [CommitLog([DAILY, COUNTS], "lab/manifests")])
    assert "is missing" in plan.notes[0]
    assert lake.catalog.partitions(DAILY) + lake.catalog.partitions(COUNTS) == runs[0]


def test_a_changed_declaration_keeps_only_partitions_that_it_can_read(lake):
    write(
        lake,
        with_columns(COUNTS, n="int", x="int"),
        pa.table({"n": [1], "x": [1]}),
        {"sample": "s"},
    )
    assert [problem.kind for problem in check(lake, LOGS)] == [Mismatch.SCHEMA_DRIFT]
    rebuild(lake)
    assert (rows_of(lake, COUNTS), check(lake, LOGS)) == ([(1, "s")], [])
    for changed in (with_columns(COUNTS, n="date"), replace(DAILY, folder=COUNTS.folder)):
        assert "left out" in rebuild(lake, [CommitLog([changed])]).notes[-1]
        assert rows_of(lake, COUNTS) == []
    rebuild(lake)
    assert rows_of(lake, COUNTS) == [(1, "s")]


def test_a_stale_plan_does_not_undo_a_later_write(lake):
    lake.catalog.unregister([write_counts(lake, "s", 1).partition])
    plan = plan_rebuild(lake, LOGS)
    write_counts(lake, "s", 2, replace=True)
    apply_rebuild(lake, plan)
    assert rows_of(lake, COUNTS) == [(2, "s")]


def test_redeclared_tables_are_restored_from_their_records(lake):
    write(lake, TOTALS, numbers(1))
    renamed = with_columns(TOTALS, m="bigint")
    write(lake, renamed, pa.table({"m": [2]}), replace=True, redeclare=True)
    lake.catalog.drop(TOTALS)
    rebuild(lake, [CommitLog(committed_tables(lake, "lab"))])
    assert (lake.catalog.tables(), rows_of(lake, TOTALS)) == ([renamed], [(2,)])


def test_a_commit_of_several_tables_is_replaced_swept_and_restored_as_one(any_lake, tmp_path):
    def files(table, *values, n):
        path = tmp_path / f"part-{n}.parquet"
        pq.write_table(pa.table({"n": [n], **({"sample": values} if values else {})}), path)
        return Files(table, values, [path])

    parts = [files(COUNTS, "a", n=1), files(COUNTS, "b", n=2), files(TOTALS, n=3)]
    commit_files(any_lake, parts, {"inputs": "first"})
    commit_files(
        any_lake, [parts[0], files(COUNTS, "c", n=4), files(TOTALS, n=5)], {"inputs": "next"}
    )
    assert latest_commit(any_lake, TOTALS).body["inputs"] == "next"
    for _ in ("as written", "as restored"):
        assert rows_of(any_lake, COUNTS) + rows_of(any_lake, TOTALS) == [(1, "a"), (4, "c"), (5,)]
        assert check(any_lake, [CommitLog(committed_tables(any_lake, "lab"))]) == []
        any_lake.catalog.drop(COUNTS)
        rebuild(any_lake, [CommitLog(committed_tables(any_lake, "lab"))])
    erase_replaced(any_lake, TOTALS)
    names = sorted(key.rpartition("/")[2] for key in files_of(any_lake))
    assert names == ["_commit.json", "part-1.parquet", "part-4.parquet", "part-5.parquet"]


def test_a_damaged_record_is_reported_and_its_partition_stays(lake):
    write_counts(lake, "s", 1)
    lake.storage.write(f"{COUNTS.location}/sample=s/_commit.json", b"{")
    assert [problem.kind for problem in check(lake, LOGS)] == [Mismatch.DAMAGED_RECORD]
    assert "is damaged" in rebuild(lake).notes[0]
    assert rows_of(lake, COUNTS) == [(1, "s")]
    write_counts(lake, "s", 1)
    assert check(lake, LOGS) == []
