"""What a Dagster run adds to `hospital ingest`."""

from itertools import count
from pathlib import Path

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.release import RELEASE
from civiclake.demo import SAMPLES


def run(bench: Bench) -> None:
    _overhead(bench, "4 KB CSV", SAMPLES / "birch-harbor.tall.csv")
    large = bench.generated("prices.json", "make_mrf.py", "{out}", "--layout", "json", "--scale", 1)
    _overhead(bench, "60 MB JSON", large)


def _overhead(bench: Bench, label: str, file: Path) -> None:
    """Whole processes, with Postgres running. Each load is a new publisher's, so it builds."""
    added, peak_mb = _added(bench, bench.home(), file)
    before, _ = _added(bench, bench.release_home(), file)
    name = f"{label}, what a Dagster run adds to the command"
    bench.report(name, added, baseline=before, against=RELEASE, at_most=1.1)
    bench.report(f"{label}, Dagster run, peak memory", peak_mb, "MB")


def _added(bench: Bench, home: BenchHome, file: Path) -> tuple[float, float]:
    publishers = (f"h{number}" for number in count())
    home.program("dagster_hospital.py", file, next(publishers))
    command = bench.median(
        lambda: home.civiclake("hospital", "ingest", file, "--publisher", next(publishers))
    )
    in_dagster = bench.median(lambda: home.program("dagster_hospital.py", file, next(publishers)))
    return in_dagster.seconds - command.seconds, in_dagster.peak_mb
