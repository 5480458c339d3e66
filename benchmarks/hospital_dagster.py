"""What a Dagster run adds to `hospital ingest`."""

import sys
from itertools import count
from pathlib import Path

from benchmarks.harness.bench import Bench
from civiclake.demo.chapters.hospital import SAMPLES

IN_DAGSTER = [sys.executable, Path(__file__).with_name("programs") / "dagster_hospital.py"]


def run(bench: Bench) -> None:
    _overhead(bench, "4 KB CSV", SAMPLES / "birch-harbor.tall.csv")
    large = bench.generated("prices.json", "make_mrf.py", "{out}", "--layout", "json", "--scale", 1)
    _overhead(bench, "60 MB JSON", large)


def _overhead(bench: Bench, label: str, file: Path) -> None:
    """Whole processes, with Postgres running. Each load is a new publisher's, so it builds."""
    home, publishers = bench.home(), (f"h{number}" for number in count())
    home.measure([*IN_DAGSTER, file, next(publishers)])
    command = bench.median(
        lambda: home.civiclake("hospital", "ingest", file, "--publisher", next(publishers))
    )
    in_dagster = bench.median(lambda: home.measure([*IN_DAGSTER, file, next(publishers)]))
    added = in_dagster.seconds - command.seconds
    bench.report(f"{label}, what a Dagster run adds to the command", added, at_most=4)
    bench.report(f"{label}, Dagster run, peak memory", in_dagster.peak_mb, "MB")
