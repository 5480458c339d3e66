"""`civiclake --help`, which must not wait for the database libraries."""

import sys
from functools import partial

from benchmarks.harness.bench import Bench
from benchmarks.harness.release import RELEASES

RELEASE = RELEASES["0.2.0"]
COUNT_IMPORTS = """
import atexit, sys
from civiclake.__main__ import main
atexit.register(lambda: print(len({"duckdb", "psycopg"} & sys.modules.keys())))
main()
"""


def run(bench: Bench) -> None:
    homes = bench.home(), bench.release_home(RELEASE)
    now, before = (bench.median(partial(home.civiclake, "--help")).seconds for home in homes)
    bench.report("`--help`", now, baseline=before, against=RELEASE)
    printed = homes[0].measure([sys.executable, "-c", COUNT_IMPORTS, "--help"]).stdout
    bench.report("`--help`: imports of DuckDB and psycopg", int(printed.split()[-1]), "", at_most=0)
