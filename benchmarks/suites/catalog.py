"""One partition must cost about the same in a table of 100,000 as in one of 100."""

import itertools
import statistics
import time
from collections.abc import Callable

import pyarrow as pa

from benchmarks.harness.bench import Bench
from catalog_layout.reader import open_reader
from catalog_layout.schema.partitions import Partition, partition_location
from catalog_layout.schema.tables import Table
from catalog_layout.writes import write
from civiclake.catalog_contents import user_table

SMALL, LARGE = 100, 100_000
CALLS, COMMANDS = 101, 5
TABLE = "lab_catalog.input_clean_counts"
QUERY = f"SELECT sum(n) FROM {TABLE} WHERE sample = 'asked'"
SETTINGS = """
catalog = "{back_end}"
[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = {{ sample = "string" }}
columns = {{ n = "bigint" }}
"""


def run(bench: Bench) -> None:
    for back_end in ("sqlite", "postgres"):
        small, large = (_jobs(bench, back_end, size) for size in (SMALL, LARGE))
        for name, (_, times) in large.items():
            # In turns, so that whatever else the machine does weighs on both alike.
            turns = [[_seconds(jobs[name][0]) for jobs in (small, large)] for _ in range(times)]
            baseline, seconds = map(statistics.median, zip(*turns, strict=True))
            label = f"{name}, among {LARGE:,} in {back_end}"
            bench.report(label, seconds, baseline=baseline, against=f"among {SMALL}", at_most=2)


def _jobs(bench: Bench, back_end: str, size: int) -> dict[str, tuple[Callable[[], object], int]]:
    """What to time in a table of that size, and how often."""
    home = bench.home()
    (home.path / "civiclake.toml").write_text(SETTINGS.format(back_end=back_end))
    rows = home.path / "rows.csv"
    rows.write_text("n\n1\n2\n")
    table = user_table(home.open(), TABLE)
    lake = bench.enter_context(home.open().lake())
    lake.catalog.register([_partition(table, f"other-{number}") for number in range(size)])
    write(lake, table, pa.table({"n": [1]}), {"sample": "asked"})
    reader = bench.enter_context(open_reader(lake))
    fresh = (f"new-{number}" for number in itertools.count())

    def register() -> None:
        lake.catalog.register([_partition(table, next(fresh))])

    def write_by_command() -> None:
        home.civiclake("catalog", "write", TABLE, rows, "-p", f"sample={next(fresh)}")

    return {
        "register one partition": (register, CALLS),
        "query one partition": (lambda: reader.query(QUERY).fetchall(), CALLS),
        "`catalog write` of one": (write_by_command, COMMANDS),
        "`sql` on one": (lambda: home.civiclake("sql", QUERY), COMMANDS),
    }


def _partition(table: Table, sample: str) -> Partition:
    """Its file does not exist, so a query that looked at it would fail."""
    return Partition(table, (sample,), partition_location(table, [sample]), ("part-0.parquet",))


def _seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
