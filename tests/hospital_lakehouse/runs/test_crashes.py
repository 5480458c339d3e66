"""Loads and removals that are killed at each persistence step, or that run out of disk."""

import itertools
import os
import random
import shutil
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from catalog_layout.backends.sql_catalog import SqlCatalog
from catalog_layout.lake import Lake
from hospital_lakehouse.runs import retention
from tests.hospital_lakehouse.sources import children
from tests.hospital_lakehouse.sources.examples import (
    JANUARY,
    JUNE,
    OTHER_DAY,
    assert_sound,
    clean_up,
    damage,
    dollars,
    load,
    price_file,
    remove,
    seen,
    strays,
)


def first_load(folder):
    folder.mkdir()
    return partial(load, folder, JANUARY)


def second_file(folder):
    load(folder, JANUARY)
    return partial(load, folder, JUNE)


def repair(folder):
    damage(folder, load(folder, JANUARY).manifest.run.run_id)
    return partial(load, folder, JANUARY, repair=True)


def replace_with_new_file(folder):
    load(folder, JUNE)
    return partial(load, folder, price_file(7, name="Oak Hospital"), replaces=True)


def replace_with_earlier_file(folder):
    load(folder, JANUARY)
    load(folder, JUNE)
    return partial(load, folder, JANUARY, replaces=True)


def removal(folder):
    load(folder, JANUARY)
    load(folder, JANUARY, as_of=OTHER_DAY)
    return partial(clean_up, folder)


def remove_file(folder):
    load(folder, JANUARY)
    return partial(remove, folder, load(folder, JUNE).manifest.run.source_file_id)


def remove_publisher(folder):
    load(folder, JANUARY, "ash")
    load(folder, JANUARY)
    return partial(remove, folder)


# Each scenario, and how many steps it has at least.
SCENARIOS = {
    first_load: 50,
    second_file: 50,
    repair: 50,
    replace_with_new_file: 50,
    replace_with_earlier_file: 50,
    remove_file: 30,
    remove_publisher: 40,
    removal: 30,
}


def outcome(folder):
    """What readers see, and how many removals were audited."""
    with Lake.in_folder(folder) as lake:
        return seen(folder), len(retention.audit_records(lake))


def kill_and_recover(nursery, folder, scenario, steps):
    """Returns how many of the steps there were to die at."""
    action = scenario(folder)
    start = Path(shutil.copytree(folder, folder.with_name("start")))
    old = seen(folder)
    action()
    new = seen(folder)
    finished = outcome(folder)
    assert finished[1] == scenario.__name__.startswith("remov")
    clean_up(folder)  # It removes the earlier build of a file that was made current again.
    tidied = outcome(folder)
    deaths = 0
    for step in steps:
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        if not nursery.killed_at(step, children.watch_persistence, action):
            break
        deaths += 1
        expected, left = finished, seen(folder)
        assert left in (old, new), f"step {step}"
        if step % 2:  # Otherwise the next writer finds the leftovers.
            clean_up(folder)
            assert strays(folder) == [], f"step {step}"
            expected = tidied if left == new else finished
        action()
        assert outcome(folder) == expected, f"step {step}"
        assert_sound(folder)
    return deaths


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_kill_at_some_steps_shows_old_or_new_and_the_next_run_recovers(nursery, folder, scenario):
    steps = random.Random(scenario.__name__).sample(range(SCENARIOS[scenario]), 2)
    assert kill_and_recover(nursery, folder, scenario, steps) == len(steps)


@pytest.mark.exhaustive
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_kill_at_every_step(nursery, folder, scenario, record_property):
    deaths = kill_and_recover(nursery, folder, scenario, itertools.count())
    record_property("kill_points", deaths)
    assert deaths >= SCENARIOS[scenario]


def test_all_that_a_commit_names_is_synced_before_it(folder, monkeypatch):
    """What a power cut would leave: each file as of its sync, each folder's entries as of its."""
    durable = {}
    real_sync, real_register = os.fsync, SqlCatalog.register

    def content(place):
        if stat.S_ISDIR(os.stat(place).st_mode):  # noqa: PTH116 (it may be a descriptor)
            return {entry.name: entry.inode() for entry in os.scandir(place)}
        return os.stat(place).st_size  # noqa: PTH116

    def sync(descriptor):
        durable[os.fstat(descriptor).st_ino] = content(descriptor)
        real_sync(descriptor)

    checked = []

    def register(*arguments, **options):
        root = folder / "files"
        for file in filter(Path.is_file, root.glob("[!.]*/**/*")):
            assert durable[file.stat().st_ino] == content(file)
            for path in itertools.takewhile(root.__ne__, [file, *file.parents]):
                assert durable[path.parent.stat().st_ino][path.name] == path.stat().st_ino
            checked.append(file)
        return real_register(*arguments, **options)

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(SqlCatalog, "register", register)
    manifest = load(folder, JANUARY).manifest
    named = ["_commits/hospital/manifests/elm/prepared.json", manifest.source.path]
    named += [artifact.path for artifact in manifest.artifacts.values()]
    assert {folder / "files" / key for key in named} <= set(checked)


@pytest.mark.parametrize("limit", [3000, pytest.param(12_000, marks=pytest.mark.exhaustive)])
def test_a_write_that_fails_is_a_clear_error_and_loses_nothing(nursery, folder, limit):
    load(folder, JANUARY)
    nursery.race(partial(children.load_under_size_limit, folder, limit))
    assert dollars(folder) == [100]
    load(folder, JUNE)
    assert dollars(folder) == [200, 300]
    assert_sound(folder)


@pytest.mark.parametrize("step", [60_000, pytest.param(4096, marks=pytest.mark.exhaustive)])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, step, record_property):
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("a private tmpfs cannot be mounted here")
    child = [sys.executable, "-m", children.__name__, tmp_path, str(step)]
    ended = subprocess.run([*on_small_disk, *child], stdout=subprocess.PIPE, check=True)
    record_property("full_disks", int(ended.stdout))
    assert int(ended.stdout) >= 2
