"""`hospital reprice` of a million claim lines, against a program that only reads and sums them."""

import sys
from functools import partial

import duckdb

from benchmarks.harness.bench import Bench
from civiclake.demo.market import write_market
from hospital_lakehouse.market.services.common import common_services

LINES = 1_000_000
# Claims of three lines, of which one in a hundred is a stay.
CLAIMS = """
SELECT 'M' || range // 9 AS "Member", 'C' || range // 3 AS "Claim ID",
    DATE '2026-01-01' + (range // 3 % 365)::INT AS "Service Date",
    'Hospital ' || hash(range // 3) % 40 AS "Facility",
    ['Aetna', 'Cigna', 'UHC'][1 + (hash(range // 3, 1) % 3)::INT] AS "Payer",
    CASE WHEN range % 300 < 3 THEN $stays[1 + (hash(range // 3) % len($stays))::INT] END AS "DRG",
    $visits[1 + (hash(range) % len($visits))::INT] AS "CPT", 1 + range % 2 AS "Units",
    (hash(range, 2) % 200000 / 100)::DECIMAL(9, 2) AS "Allowed Amount"
FROM range($lines)
"""
BARE_SUM = (
    "import csv, collections, sys; sums = collections.Counter()\n"
    "for row in csv.DictReader(open(sys.argv[1])): sums[row['CPT']] += float(row['Allowed Amount'])"
)


def run(bench: Bench) -> None:
    home, folder = bench.home(), bench.folder()
    write_market(folder)
    home.civiclake("hospital", "ingest", folder / "prices")
    home.civiclake("hospital", "benchmark", "add", folder / "medicare")
    home.civiclake("hospital", "reprice", folder / "claims.csv")
    codes = {
        name: [each.code for each in common_services() if each.setting == setting]
        for name, setting in (("stays", "inpatient"), ("visits", "outpatient"))
    }
    claims = folder / "many.csv"
    duckdb.sql(CLAIMS, params={**codes, "lines": LINES}).write_csv(str(claims))
    bare = bench.median(partial(bench.measure, [sys.executable, "-c", BARE_SUM, claims]))
    ours = bench.median(partial(home.civiclake, "hospital", "reprice", claims))
    name = f"`reprice`, {LINES:,} claim lines at 6 hospitals"
    bench.report(
        name, ours.seconds, baseline=bare.seconds, against="a sum by code in Python", at_most=3
    )
    bench.report(f"{name}: memory", ours.peak_mb, "MB")
