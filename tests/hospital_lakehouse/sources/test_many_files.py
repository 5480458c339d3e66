"""Folders and fetches: files load side by side, and the time they were modified breaks a tie."""

import os
import threading
import time

import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse import ingest
from hospital_lakehouse.errors import OutOfMemoryError
from hospital_lakehouse.options import EngineSettings, LoadOptions
from hospital_lakehouse.sources.links import Link
from hospital_lakehouse.sources.load_pool import LoadPool
from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE, dollars, poll, price_file

PATIENCE_SECONDS = 60


def write(path, content, modified=1_700_000_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (modified, modified))


@pytest.mark.parametrize("correction_came_first", [False, True])
def test_of_two_files_with_one_date_the_one_modified_last_wins(
    cli, folder, tmp_path, correction_came_first
):
    command = ("hospital", "ingest", tmp_path / "in", "--json")
    write(tmp_path / "in/elm/corrected.json", price_file(2), modified=1_700_000_100)
    if correction_came_first:
        cli(*command)
    write(original := tmp_path / "in/elm/original.json", price_file(1))
    outcome = cli(*command)
    assert (dollars(folder), [each["current"] for each in outcome.json]) == ([2], [True, False])
    assert "corrected.json: it has the same date as original.json" in outcome.stderr
    assert "modified last" in outcome.stderr

    cli("hospital", "ingest", original, "--publisher", "elm", "--replace")
    assert (cli(*command).stderr, dollars(folder)) == ("", [1])


def test_an_older_file_that_was_modified_later_is_history_and_no_problem(cli, folder, tmp_path):
    write(tmp_path / "in/elm/january.json", JANUARY, modified=1_700_000_100)
    write(tmp_path / "in/elm/june.json", JUNE)
    outcome = cli("hospital", "ingest", tmp_path / "in", "--json")
    assert ([each["current"] for each in outcome.json], outcome.stderr) == ([False, True], "")
    assert "file_is_current" not in cli("hospital", "list", "--json").stdout


def test_ids_that_differ_only_in_case_do_not_both_load(cli, folder, tmp_path):
    write(tmp_path / "in/Elm.csv", JANUARY)
    write(tmp_path / "in/elm.json", JUNE)
    assert "only in case" in cli("hospital", "ingest", tmp_path / "in", exit_code=1).stderr
    assert dollars(folder) == [100]


def before_each_load(monkeypatch, observe):
    real = ingest._load
    monkeypatch.setattr(ingest, "_load", lambda file: (observe(file), real(file))[1])


def test_a_folders_files_load_side_by_side_and_share_the_limit(cli, folder, tmp_path, monkeypatch):
    both, limits = threading.Barrier(2, timeout=PATIENCE_SECONDS), []
    before_each_load(monkeypatch, lambda file: (both.wait(), limits.append(file.options.engine)))
    monkeypatch.setenv("CIVICLAKE_THREADS", "2")
    monkeypatch.setenv("CIVICLAKE_MEMORY_LIMIT", "1GB")
    write(tmp_path / "in/ash.json", JANUARY)
    write(tmp_path / "in/elm.json", JUNE)
    cli("hospital", "ingest", tmp_path / "in")
    assert (dollars(folder), limits) == ([100, 200, 300], [EngineSettings("500MB", 2)] * 2)


def test_a_load_begins_while_the_same_host_still_sends_another_file(folder, server, monkeypatch):
    is_loading = threading.Event()
    before_each_load(monkeypatch, lambda _: is_loading.set())

    def once_loading(request):
        request.file(JUNE) if is_loading.wait(PATIENCE_SECONDS) else request.reply(404)

    first, second = server.serve("/ash", JANUARY), server.serve("/elm", once_loading)
    assert poll(folder, Link("ash", first), Link("elm", second)) == ["loaded"] * 2


@pytest.mark.parametrize(
    ("limit", "threads", "loads"), [(None, 1, 1), (None, 2, 2), (None, 8, 5), ("400MB", 8, 2)]
)
def test_how_many_loads_run_at_once(limit, threads, loads):
    assert EngineSettings(limit, threads).loads_at_once(100) == loads


def test_a_load_that_needs_the_whole_limit_gets_it_alone(folder):
    options, running, beside = LoadOptions(engine=EngineSettings("1GB", 2)), set(), []

    def load(given):
        running.add(threading.get_ident())
        time.sleep(0.01)
        others = len(running) - 1
        running.remove(threading.get_ident())
        if given.engine != options.engine:
            raise OutOfMemoryError
        beside.append(others)

    with Lake.in_folder(folder) as lake, LoadPool(lake, options.engine, 4) as pool:
        list(pool.map(pool.load, [load] * 4, [options] * 4))
    assert beside == [0] * 4


def test_an_interrupt_stops_the_loads_at_work(folder):
    has_begun = threading.Event()

    def endless(options):
        has_begun.set()
        while True:
            options.on_progress(0.5)

    with (
        pytest.raises(KeyboardInterrupt),
        Lake.in_folder(folder) as lake,
        LoadPool(lake, EngineSettings(), 1) as pool,
    ):
        task = pool.submit(pool.load, endless, LoadOptions())
        has_begun.wait()
        raise KeyboardInterrupt
    assert isinstance(task.exception(), KeyboardInterrupt)
