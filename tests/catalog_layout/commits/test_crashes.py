"""Writers that are killed at each persistence step, that race, or that run out of disk."""

import errno
import itertools
import os

import pyarrow as pa
import pytest

from catalog_layout.commits.check import Mismatch, check
from catalog_layout.commits.inventory import CommitLog
from catalog_layout.errors import CatalogError
from catalog_layout.lake import Lake
from catalog_layout.storage import lease
from catalog_layout.writes import remove_table, write_partitions
from tests.catalog_layout import children
from tests.catalog_layout.examples import COUNTS, DAILY, files_of, rows_of

OLD, NEW = [(1, "s"), (2, "t")], [(3, "s"), (4, "t")]


def write_old(lake):
    write_partitions(lake, COUNTS, pa.table({"n": [1, 2], "sample": ["s", "t"]}))


def problems(lake):
    return [problem.kind for problem in check(lake, [CommitLog([COUNTS])])]


def on(*back_ends):
    """The first back end runs in CI, and the rest with the exhaustive tests."""
    slow = (pytest.param(name, marks=pytest.mark.exhaustive) for name in back_ends[1:])
    return pytest.mark.parametrize("place", [back_ends[0], *slow], indirect=True)


def kill_points(processes, action, prepare, record_property):
    """Yields after each death, until the action has no step left to die at."""
    for step in itertools.count():
        prepare()
        if not processes.killed_at(step, action):
            break
        yield
    assert step > 1
    record_property("kill_points", step)


@on("sqlite", "postgres", "glue")
@pytest.mark.parametrize("old", [OLD, pytest.param([], marks=pytest.mark.exhaustive)])
def test_a_killed_write_shows_old_or_new_and_the_next_recovers(
    processes, any_lake, old, record_property
):
    def prepare():
        remove_table(any_lake, COUNTS)
        any_lake.catalog.declare([COUNTS])
        if old:
            write_old(any_lake)

    for _ in kill_points(processes, children.write_new, prepare, record_property):
        assert rows_of(any_lake, COUNTS) in (old, NEW)
        is_open = any(key.endswith("prepared.json") for key in files_of(any_lake, "_commits"))
        assert (Mismatch.UNFINISHED in problems(any_lake)) == is_open
        children.write_new(any_lake)
        assert rows_of(any_lake, COUNTS) == NEW
        assert len(files_of(any_lake)) == (6 if old else 4)
        assert problems(any_lake) == []
        assert list(processes.place[2].glob("work-*")) == []


@on("postgres", "sqlite", "glue")
def test_a_killed_registration_never_shows_its_last_partition_alone(
    processes, any_lake, record_property
):
    catalog = any_lake.catalog
    allowed = [(0, 0), (1, 1), *([(1, 0)] if processes.place[1] == "glue" else [])]

    def prepare():
        catalog.drop(DAILY)
        catalog.drop(COUNTS)

    for _ in kill_points(processes, children.register_run, prepare, record_property):
        assert (catalog.count(DAILY), catalog.count(COUNTS)) in allowed
        children.register_run(any_lake)
        assert (catalog.count(DAILY), catalog.count(COUNTS)) == (1, 1)


@on("sqlite", "postgres", "glue")
@pytest.mark.parametrize(
    ("drop", "left"), [(children.drop_table, []), (children.drop_partition, OLD[1:])]
)
def test_a_killed_drop_is_finished_by_the_next(processes, any_lake, drop, left, record_property):
    def prepare():
        remove_table(any_lake, COUNTS)
        write_old(any_lake)

    for _ in kill_points(processes, drop, prepare, record_property):
        any_lake.catalog.declare([COUNTS])
        assert rows_of(any_lake, COUNTS) in (OLD, left)
        drop(any_lake)
        assert len(files_of(any_lake)) == 2 * len(left)
        children.rebuild(any_lake)
        assert (rows_of(any_lake, COUNTS), problems(any_lake)) == (left, [])


@pytest.mark.exhaustive
def test_a_killed_write_is_whole_or_absent_once_a_lost_catalog_is_rebuilt(
    processes, any_lake, record_property
):
    def prepare():
        remove_table(any_lake, COUNTS)
        write_old(any_lake)

    for _ in kill_points(processes, children.write_new, prepare, record_property):
        any_lake.catalog.drop(COUNTS)
        children.rebuild(any_lake)
        assert rows_of(any_lake, COUNTS) in (OLD, NEW)
        assert problems(any_lake) == []


@pytest.mark.exhaustive
def test_a_killed_rebuild_is_finished_by_the_next(processes, any_lake, record_property):
    write_old(any_lake)

    def prepare():
        any_lake.catalog.drop(COUNTS)
        any_lake.catalog.declare([DAILY])

    for _ in kill_points(processes, children.rebuild, prepare, record_property):
        children.rebuild(any_lake)
        assert (any_lake.catalog.tables(), rows_of(any_lake, COUNTS)) == ([COUNTS], OLD)


@on("sqlite", "postgres", "glue")
def test_of_sixteen_writers_of_one_partition_one_wins(processes, any_lake):
    outcomes = processes.race(children.write_shared, 16)
    assert sorted(outcomes) == ["refused"] * 15 + ["written"]
    assert rows_of(any_lake, COUNTS) == [(outcomes.index("written"), "shared")]
    assert len(files_of(any_lake)) == 2


@on("glue")
def test_machines_that_share_only_s3_take_turns(processes, any_lake):
    outcomes = processes.race(children.write_shared_from_own_machine, 3)
    assert sorted(outcomes) == ["refused", "refused", "written"]
    assert rows_of(any_lake, COUNTS) == [(outcomes.index("written"), "shared")]


@on("glue")
def test_the_lease_of_a_machine_that_died_expires(any_lake, monkeypatch, tmp_path):
    monkeypatch.setattr(lease, "EXPIRE_SECONDS", 0)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.01)
    with lease.lease(any_lake.storage, "job", tmp_path / "one"):
        [(key, holder)] = files_of(any_lake, "_locks").items()
    any_lake.storage.write(key, holder)
    with lease.lease(any_lake.storage, "job", tmp_path / "other"):
        assert any_lake.storage.read(key) != holder
    assert files_of(any_lake, "_locks") == {}


@on("glue")
def test_a_reader_of_glue_sees_nothing_of_a_write_that_is_half_registered(any_lake, monkeypatch):
    from catalog_layout.backends.glue_partitions import GluePartitions

    write_old(any_lake)
    put, seen = GluePartitions.put, []
    monkeypatch.setattr(
        GluePartitions, "put", lambda *given: (put(*given), seen.append(rows_of(any_lake, COUNTS)))
    )
    children.write_new(any_lake)
    assert (seen, rows_of(any_lake, COUNTS)) == ([OLD, OLD], NEW)


@on("sqlite", "postgres", "glue")
def test_racing_replacements_leave_the_catalog_on_the_last_commit(processes, any_lake):
    assert sorted(processes.race(children.replace_shared, 6)) == ["replaced"] * 5 + ["written"]
    first, second = rows_of(any_lake, COUNTS)
    assert first == second
    assert "/v000006-" in any_lake.catalog.partitions(COUNTS)[0].location
    assert check(any_lake, [CommitLog([COUNTS])]) == []


def test_a_full_disk_is_named_and_loses_nothing(lake, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_old(lake)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(CatalogError, match="No space left"):
            children.write_new(lake)
    assert rows_of(lake, COUNTS) == OLD
    children.write_new(lake)
    assert rows_of(lake, COUNTS) == NEW


@pytest.mark.exhaustive
def test_postgres_stopping_in_mid_write_is_named_and_loses_nothing(private_postgres, tmp_path):
    with Lake(tmp_path / "files", private_postgres.start(), tmp_path / "scratch") as lake:
        write_old(lake)
        publish = lake.storage.publish
        lake.storage.publish = lambda files: (publish(files), private_postgres.stop())
        with pytest.raises(CatalogError, match="Postgres"):
            children.write_new(lake)
        lake.storage.publish = publish
        private_postgres.start()
        assert rows_of(lake, COUNTS) == OLD
        children.write_new(lake)
        assert rows_of(lake, COUNTS) == NEW
