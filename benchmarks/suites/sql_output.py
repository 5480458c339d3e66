"""`civiclake sql` giving a large result, against a program that runs only DuckDB's `COPY`."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.release import RELEASES
from catalog_layout.engine import parquet_sql

HOSPITAL = "md-anderson.wide.csv.gz"
MODEL = "mart_segmented_dollar_rate"
ROWS = "WHERE source_position < 8500"
SHEET_ROWS = 50_000
RELEASE = RELEASES["0.2.0"]
BARE_COPY = "import duckdb, sys; duckdb.sql(f\"COPY ({sys.argv[1]}) TO '{sys.argv[2]}'\")"


def run(bench: Bench) -> None:
    ours, theirs, folder = bench.home(), bench.release_home(RELEASE), bench.folder()
    for home in (ours, theirs):
        home.civiclake(
            "hospital", "ingest", bench.corpus / "hospital" / HOSPITAL, "--publisher", "a"
        )
    query = f"FROM hospital.{MODEL} {ROWS}"
    [(rows,)] = map(dict.values, ours.civiclake("sql", f"SELECT count(*) {query}", "--json").json)
    files = sorted(ours.path.glob(f"files/**/{MODEL}/**/*.parquet"))
    bare_query = f"FROM {parquet_sql(files)} {ROWS}"

    for form in ("csv", "json", "parquet"):
        out = folder / f"rows.{form}"
        bare = bench.median(
            partial(bench.measure, [sys.executable, "-c", BARE_COPY, bare_query, out])
        )
        if form == "parquet":
            measured = bench.median(partial(ours.civiclake, "sql", query, "--output", out))
        else:
            measured = bench.median(partial(_print, ours, query, out))
        name = f"`sql`, {rows:,} rows as {form}"
        bench.report(name, measured.seconds, baseline=bare.seconds, against="COPY", at_most=2)
        bench.report(f"{name}: memory", measured.peak_mb, "MB")
        if form != "parquet":
            before = _print(theirs, query, out)
            bench.report(name, measured.seconds, baseline=before.seconds, against=RELEASE)
    sheet = ("sql", f"{query} LIMIT {SHEET_ROWS}", "--output", folder / "rows.xlsx")
    now, before = bench.median(partial(ours.civiclake, *sheet)), theirs.civiclake(*sheet)
    name = f"`sql`, {SHEET_ROWS:,} rows as xlsx"
    bench.report(name, now.seconds, baseline=before.seconds, against=RELEASE, at_most=0.33)


def _print(home: BenchHome, query: str, out: Path) -> Measurement:
    command = [sys.executable, "-m", "civiclake", "sql", query, "--format", out.suffix[1:]]
    return home.measure(["sh", "-c", 'exec "$@" > "$0"', out, *command])
