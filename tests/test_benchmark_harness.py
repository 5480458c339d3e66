import sys
from importlib import import_module

import pytest

from benchmarks.harness.bench import Bench
from benchmarks.harness.figures import Figure
from benchmarks.harness.measuring import measure
from benchmarks.harness.release import RELEASE, is_in_history
from benchmarks.suites import suite_modules
from benchmarks.suites.commands import untimed

HOLD_IN_TWO_PROCESSES = """
import os, time
reading, writing = os.pipe()
child = os.fork()
held = b"x" * 60_000_000
if child:
    os.read(reading, 1)
    time.sleep(1)
    os.kill(child, 9)
    print("[1]")
else:
    os.write(writing, b".")
    time.sleep(60)
"""


def test_memory_is_that_of_all_processes_together():
    measured = measure([sys.executable, "-c", HOLD_IN_TWO_PROCESSES])
    assert 120 < measured.peak_mb < 200
    assert measured.json == [1]


def test_a_failed_command_gives_no_figure():
    with pytest.raises(RuntimeError, match="broken"):
        measure([sys.executable, "-c", "raise SystemExit('broken')"])


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (Figure("", 2, baseline=12, times_as_fast=6), "met"),
        (Figure("", 2.1, baseline=12, times_as_fast=6), "MISSED"),
        (Figure("", 3.7, baseline=2, at_most=1.8), "MISSED"),
        (Figure("", 500, "MB", at_most=500), "met"),
        (Figure("", 501, "MB", at_most=500), "MISSED"),
        (Figure("", 1, baseline=2), ""),
    ],
)
def test_a_figure_is_judged_against_its_target(figure, verdict):
    assert figure.cells()[-1] == verdict


@pytest.mark.skipif(not is_in_history(), reason="needs git's history")
def test_the_baseline_runs_the_release(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.harness.bench.CACHE", tmp_path)
    monkeypatch.setattr("compileall.compile_dir", lambda *_, **__: None)
    with Bench() as bench:
        where = [sys.executable, "-c", "import civiclake; print(civiclake.__file__)"]
        assert bench.release_home().measure(where).stdout.startswith(str(tmp_path / RELEASE))


def test_every_suite_loads_and_every_command_and_job_is_timed(home):
    assert {"catalog", "raw_landing"} < suite_modules().keys()
    assert all(import_module(module).run for module in suite_modules().values())
    assert untimed(home) == set()
