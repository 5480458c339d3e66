"""`civiclake up` on an empty home: its start, and what it costs while nothing happens."""

import statistics
import time
from contextlib import suppress

import psutil

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.release import RELEASE

STARTS = 3
SETTLING_SECONDS, IDLE_SECONDS = 10, 30


def run(bench: Bench) -> None:
    ours, theirs = _figures(bench.home()), _figures(bench.release_home())
    rows = [("start", "s", 1 / 2), ("idle CPU", "% of a core", 1 / 3), ("idle memory", "MB", None)]
    for (name, unit, share), value, baseline in zip(rows, ours, theirs, strict=True):
        target = share and round(share, 2)
        bench.report(
            f"`up`: {name}", value, unit, baseline=baseline, against=RELEASE, at_most=target
        )


def _figures(home: BenchHome) -> tuple[float, float, float]:
    """Postgres starts and is counted too. The first start, the slowest, also creates it."""
    starts = []
    for turn in range(1, STARTS + 1):
        started = time.perf_counter()
        with home.up() as running:
            starts.append(time.perf_counter() - started)
            if turn == STARTS:
                time.sleep(SETTLING_SECONDS)
                before, _ = _usage(running.process.pid)
                time.sleep(IDLE_SECONDS)
                after, memory = _usage(running.process.pid)
    return statistics.median(starts), 100 * (after - before) / IDLE_SECONDS, memory / 1e6


def _usage(pid: int) -> tuple[float, int]:
    """CPU seconds, with those of ended children, and memory, with shared pages counted once."""
    seconds = memory = 0
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
            memory += process.memory_full_info().pss
    return seconds, memory
