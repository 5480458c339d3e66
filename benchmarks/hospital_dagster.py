"""What a Dagster run adds to `hospital ingest`, and what the hospital sensors' ticks cost."""

import statistics
import sys
import time
from itertools import count
from pathlib import Path

import dagster as dg

from benchmarks.harness.bench import Bench
from civiclake.dagster_instance import open_instance
from civiclake.definitions import build_definitions
from civiclake.demo.chapters.hospital import SAMPLES
from hospital_lakehouse.defs.keys import add_publishers
from hospital_lakehouse.defs.sensors import hospital_inbox, hospital_outside_loads

IN_DAGSTER = [sys.executable, Path(__file__).with_name("programs") / "dagster_hospital.py"]
FEW, MANY = 60, 6000
TICKS = 30


def run(bench: Bench) -> None:
    _overhead(bench, "4 KB CSV", SAMPLES / "birch-harbor.tall.csv")
    large = bench.generated("prices.json", "make_mrf.py", "{out}", "--layout", "json", "--scale", 1)
    _overhead(bench, "60 MB JSON", large)
    few, many = _ticks(bench, FEW), _ticks(bench, MANY)
    for sensor, milliseconds in many.items():
        bench.report(
            f"{sensor} tick, {MANY:,} publishers",
            milliseconds,
            "ms",
            baseline=few[sensor],
            against=f"{FEW} publishers",
            at_most=2,
        )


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


def _ticks(bench: Bench, publishers: int) -> dict[str, float]:
    """Each publisher has a partition and an inbox folder. Neither sensor reads the runs."""
    home, names = bench.home().open(), [f"h{number}" for number in range(publishers)]
    for name in names:
        (home.inbox / "hospital" / name).mkdir(parents=True)
    resources = {"hospitals": (build_definitions(home).resources or {})["hospitals"]}
    with open_instance(home) as instance:
        add_publishers(instance, names)
        time.sleep(2)  # The usual tick finds no folder that was made just now.

        def tick(sensor: dg.SensorDefinition) -> float:
            started = time.perf_counter()
            with dg.build_sensor_context(instance, resources=resources) as context:
                sensor.evaluate_tick(context)
            return (time.perf_counter() - started) * 1000

        return {
            sensor.name: statistics.median(tick(sensor) for _ in range(TICKS))
            for sensor in (hospital_inbox, hospital_outside_loads)
        }
