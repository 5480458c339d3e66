"""The market on real files: the first ranking against 0.2.0, and 1,000 hospitals against 10."""

import os
import shutil
from functools import partial
from pathlib import Path

from benchmarks.harness.bench import CACHE, Bench, BenchHome, ReleaseHome
from benchmarks.harness.release import RELEASES
from benchmarks.seeding.market import copy_prices
from catalog_layout.writes import remove_table
from hospital_lakehouse.market.tables.declarations import of_kind

BASELINE = RELEASES["0.2.0"]
REAL = (
    "market/*.gz",
    "hospital/adventhealth-orlando.json.gz",
    "hospital/emory.tall.csv.gz",
    "hospital/md-anderson.wide.csv.gz",
)
ONE_MORE = "hospital/marthas-vineyard.tall.csv.gz"
MEDICARE = ("2025-addendum-b.txt", "2026-table-5.txt", "2027-tables-1a-1e.txt")
MANY = 1000


def run(bench: Bench) -> None:
    few = first_ranking(bench)
    among_many(bench, few)


def first_ranking(bench: Bench) -> BenchHome:
    """Gives today's home, with its prices stored."""
    old, new = bench.release_home(BASELINE), bench.home()
    for home in (old, new):
        _copy(_real_market(bench), home)
    old.civiclake("hospital", "benchmark", "add", bench.corpus / "medicare" / MEDICARE[0])
    new.civiclake(
        "hospital", "benchmark", "add", *(bench.corpus / "medicare" / n for n in MEDICARE)
    )
    before, now = (home.civiclake("hospital", "rank").seconds for home in (old, new))
    bench.report(
        "first rank, 10 real hospitals", now, baseline=before, against=BASELINE, at_most=0.25
    )
    return new


def among_many(bench: Bench, few: BenchHome) -> None:
    few.civiclake("hospital", "market", "--summaries")
    many = bench.home()
    _copy(few, many)
    publishers = ("--publishers", ",".join(copy_prices(many.open(), MANY)))
    many.civiclake("hospital", "market", "--summaries")
    among = f"among {MANY:,} of real size"
    for question in (("compare", "70551"), ("rank",)):
        small, large = (
            bench.median(partial(home.civiclake, "hospital", *question, *publishers)).seconds
            for home in (few, many)
        )
        name = f"{question[0]} of 10 hospitals, {among}"
        bench.report(name, large, baseline=small, against="among 10", at_most=1.5)
    across = bench.median(partial(many.civiclake, "hospital", "compare", "70551"))
    bench.report(f"compare, {MANY:,} hospitals", across.seconds, at_most=1.5)
    bench.report(f"compare, {MANY:,} hospitals, peak memory", across.peak_mb, "MB", at_most=1000)
    small, large = (_one_more(bench, home) for home in (few, many))
    name = f"one more hospital to fresh summaries, {among}"
    bench.report(name, large, baseline=small, against="among 10", at_most=2)


def forget_market(home: BenchHome) -> None:
    with home.open().lake() as lake:
        for table in of_kind("mart", "stored"):
            remove_table(lake, table.table)


def _one_more(bench: Bench, home: BenchHome) -> float:
    load = home.civiclake("hospital", "ingest", bench.corpus / ONE_MORE, "--publisher", "one-more")
    return load.seconds + home.civiclake("hospital", "market", "--summaries").seconds


def _real_market(bench: Bench) -> ReleaseHome:
    """Both releases read these loads, which have no market yet. They are made once."""
    home = ReleaseHome(CACHE / "compare" / f"{BASELINE}-real", BASELINE)
    if not (done := home.path / "loaded").exists():
        for path in (path for pattern in REAL for path in bench.corpus.glob(pattern)):
            home.civiclake("hospital", "ingest", path, "--publisher", path.name.partition(".")[0])
        done.touch()
    return home


def _copy(source: BenchHome, target: BenchHome) -> None:
    def link_parquet(old: str, new: str) -> None:
        (os.link if Path(old).suffix == ".parquet" else shutil.copy2)(old, new)

    shutil.copytree(source.path, target.path, copy_function=link_parquet, dirs_exist_ok=True)
