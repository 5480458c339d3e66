"""Comparing one code, and rebuilding the market, with 100 hospitals loaded: 25 million rates."""

import shutil
import sys
from functools import partial
from math import isclose
from pathlib import Path

from benchmarks.harness.bench import CACHE, Bench, BenchHome
from catalog_layout.writes import remove_table
from hospital_lakehouse.market.index import FOLDER
from hospital_lakehouse.market.table import MART
from hospital_lakehouse.runs.identity import transformation_fingerprint

SEEDS = 10
CODE = "20551"
PLAIN_SCAN = Path(__file__).parent / "programs" / "plain_compare.py"
SCANS = {"codes": "DuckDB scan of the codes", "text": "DuckDB scan for the code's text"}


def run(bench: Bench) -> None:
    few, many = loaded(bench, 10), loaded(bench, 100)
    question = ("hospital", "compare", CODE)
    few.civiclake(*question)
    first = many.civiclake(*question, "--json")
    bench.report("first compare after 100 loads, which indexes them", first.seconds)

    ours = bench.median(partial(many.civiclake, *question), 5).seconds
    for way, against in SCANS.items():
        scan = bench.median(
            partial(bench.measure, [sys.executable, PLAIN_SCAN, many.path, CODE, way])
        )
        require_same_medians(first.json, scan.json)
        name = "compare, 100 hospitals"
        target = 5 if way == "codes" else None
        bench.report(name, ours, baseline=scan.seconds, against=against, times_as_fast=target)
    with_few = bench.median(partial(few.civiclake, *question), 5).seconds
    bench.report(name, ours, baseline=with_few, against="10 hospitals", at_most=3)

    bench.report("compare by words", many.civiclake("hospital", "compare", "knee", "stent").seconds)
    view = f"FROM hospital.price_comparison WHERE code_key = 'CPT:{CODE}'"
    bench.report("one code from the view", many.civiclake("sql", view).seconds)
    market = many.civiclake("hospital", "market")
    bench.report("rebuilding the market mart", market.seconds)
    bench.report("rebuilding the market mart, peak memory", market.peak_mb, "MB", at_most=1000)
    mart = f"FROM {MART} WHERE code_key = 'CPT:{CODE}'"
    bench.report("one code from the mart", many.civiclake("sql", mart).seconds)


def loaded(bench: Bench, hospitals: int) -> BenchHome:
    """A home without index or mart. Its loads are kept for as long as the models stay the same."""
    homes = CACHE / "compare"
    home = BenchHome(homes / transformation_fingerprint()[:12] / str(hospitals))
    for other in homes.glob("*"):
        if other != home.path.parent:
            shutil.rmtree(other)
    done = home.path / "loaded"
    if not done.exists():
        print(f"  loading {hospitals} hospitals", flush=True)
        path = bench.folder() / "prices.json"
        for number in range(hospitals):
            seed = number % SEEDS + 1
            source = bench.generated("prices.json", "make_mrf.py", "{out}", "--seed", seed)
            # Hospitals with the same bytes would have one vote together.
            path.write_bytes(source.read_bytes().replace(b"Hospital", b"Hospital %d" % number, 1))
            home.civiclake("hospital", "ingest", path, "--publisher", f"hospital-{number}")
        done.touch()
    with home.open().lake() as lake:
        remove_table(lake, MART)
        lake.storage.delete([file.key for file in lake.storage.list(FOLDER)])
    return home


def require_same_medians(answer: dict, scanned: list[list[float]]) -> None:
    [comparison] = answer["comparisons"]
    segment = ("price_type", "setting", "billing_class", "modifiers", "drug_unit")
    ours = {
        tuple(map(price.get, segment)): price["market_median"]
        for price in comparison["prices"]
        if price["market_median"] and price["price_type"] not in ("gross charge", "cash price")
    }
    pairs = zip(sorted(ours.values()), sorted(row[2] for row in scanned), strict=True)
    if not (ours and all(isclose(*pair) for pair in pairs)):
        raise RuntimeError("The scan and the command give different market medians.")
