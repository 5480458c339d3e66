"""`python -m benchmarks [SUITE ...]` runs the named suites, or all, and prints their figures."""

import argparse
import traceback
from importlib import import_module

from benchmarks.harness.bench import Bench
from benchmarks.harness.figures import print_figures
from benchmarks.suites import suite_modules


def main() -> int:
    suites = suite_modules()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="*", help=f"any of: {', '.join(suites)}")
    chosen = parser.parse_args().suite or suites
    if unknown := set(chosen) - set(suites):
        parser.error(f"no suite is called {min(unknown)}. There are: {', '.join(suites)}")

    figures, broken = {}, []
    for suite in chosen:
        print(f"{suite}:", flush=True)
        with Bench() as bench:
            figures[suite] = bench.figures
            try:
                import_module(suites[suite]).run(bench)
            except Exception:
                traceback.print_exc()
                broken.append(suite)
    print_figures(figures)
    if broken:
        print(f"Did not finish: {', '.join(broken)}")
    return bool(broken)


if __name__ == "__main__":
    raise SystemExit(main())
