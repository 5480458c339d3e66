"""One partition must cost about the same in a table of 100,000 as in one of 100."""

import itertools
import statistics
import time
from collections.abc import Callable

import pyarrow as pa

from benchmarks.harness.bench import Bench, BenchHome
from catalog_layout.lake import Lake
from catalog_layout.partitions import Partition, partition_location
from catalog_layout.reader import open_reader
from catalog_layout.tables import Table
from catalog_layout.writes import write
from civiclake.catalog_contents import user_table

SMALL, LARGE = 100, 100_000
CALLS = 31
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
        small, large = (_costs(bench, back_end, size) for size in (SMALL, LARGE))
        for name, seconds in large.items():
            bench.report(
                f"{name}, among {LARGE:,} in {back_end}",
                seconds,
                baseline=small[name],
                against=f"among {SMALL}",
                at_most=2,
            )


def _costs(bench: Bench, back_end: str, size: int) -> dict[str, float]:
    home = bench.home()
    (home.path / "civiclake.toml").write_text(SETTINGS.format(back_end=back_end))
    table = user_table(home.open(), TABLE)
    with home.open().lake() as lake:
        lake.catalog.register([_partition(table, f"other-{number}") for number in range(size)])
        return _library_costs(lake, table) | _command_costs(bench, home)


def _library_costs(lake: Lake, table: Table) -> dict[str, float]:
    fresh = (_partition(table, f"new-{number}") for number in itertools.count())
    write(lake, table, pa.table({"n": [1]}), {"sample": "asked"})
    with open_reader(lake) as reader:
        return {
            "register one partition": _median(lambda: lake.catalog.register([next(fresh)])),
            "query one partition": _median(lambda: reader.query(QUERY).fetchall()),
        }


def _command_costs(bench: Bench, home: BenchHome) -> dict[str, float]:
    rows = home.path / "rows.csv"
    rows.write_text("n\n1\n2\n")
    fresh = (f"sample=written-{number}" for number in itertools.count())
    written = bench.median(
        lambda: home.civiclake("catalog", "write", TABLE, rows, "-p", next(fresh))
    )
    queried = bench.median(lambda: home.civiclake("sql", QUERY))
    return {"`catalog write` of one": written.seconds, "`sql` on one": queried.seconds}


def _partition(table: Table, sample: str) -> Partition:
    """Its file does not exist, so a query that looked at it would fail."""
    return Partition(table, (sample,), partition_location(table, [sample]), ("part-0.parquet",))


def _median(call: Callable[[], object]) -> float:
    seconds = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
