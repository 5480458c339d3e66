"""Landing one large file in Postgres, against a bare COPY, dlt and pandas; then other formats."""

import csv
import json
import sys
import zipfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import openpyxl

from benchmarks.harness.bench import CACHE, PROGRAMS, Bench
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.release import RELEASE
from openarg_assets.database import connect

ROWS = 1_000_000
SAMPLE_ROWS = 100_000
PEAK_MB = 300
TOOL = "make_portal_csv.py"


class Load(NamedTuple):
    seconds: float
    peak_mb: float
    disk_mb: float


def run(bench: Bench) -> None:
    plain = bench.generated("portal.csv", TOOL, "{out}")
    _against_peers(bench, plain, "plain")
    _against_peers(bench, bench.generated("local.csv", TOOL, "{out}", "--local"), "local")
    large = _land(_made("portal-10m.csv", _write_tenfold, plain), 10 * ROWS)
    bench.report("10M rows", large.seconds)
    bench.report("10M rows, peak memory", large.peak_mb, "MB", at_most=PEAK_MB)
    for name, write, rows in (
        ("portal.zip", _write_zip, ROWS),
        ("portal.json", _write_json, SAMPLE_ROWS),
        ("portal.xlsx", _write_workbook, SAMPLE_ROWS),
    ):
        load = _land(_made(name, write, plain), rows)
        bench.report(f"{rows:,} rows in {name}", load.seconds)
        bench.report(f"{rows:,} rows in {name}, peak memory", load.peak_mb, "MB")


def _against_peers(bench: Bench, path: Path, spelling: str) -> None:
    name, python = f"1M rows, {spelling} CSV", bench.peer("python")
    ours = _median(lambda: _land(path, ROWS))
    bare = _median(lambda: _peer(sys.executable, "bare_copy.py", path, spelling))
    bench.report(name, ours.seconds, baseline=bare.seconds, against="bare COPY", at_most=1.3)
    released = _median(lambda: _land_in_release(path))
    bench.report(name, ours.seconds, baseline=released.seconds, against=RELEASE)
    dlt = _peer(python, "dlt_load.py", path, spelling, "lineage", bench.folder())
    bench.report(name, ours.seconds, baseline=dlt.seconds, against="dlt", times_as_fast=2)
    disk = {"baseline": dlt.disk_mb, "against": "dlt", "at_most": 0.5}
    bench.report(f"{name}, disk", ours.disk_mb, "MB", **disk)
    bench.report(f"{name}, peak memory", ours.peak_mb, "MB", at_most=PEAK_MB)
    lean = _peer(python, "dlt_load.py", path, spelling, "none", bench.folder())
    bench.report(name, ours.seconds, baseline=lean.seconds, against="dlt without lineage")
    if spelling == "plain":
        pandas = _peer(python, "pandas_load.py", path)
        bench.report(name, ours.seconds, baseline=pandas.seconds, against="pandas")


def _median(attempt: Callable[[], Load]) -> Load:
    return sorted(attempt() for _ in range(3))[1]


def _land(path: Path, rows: int) -> Load:
    """Each load has a server to itself, so that none pays for another's checkpoint."""
    with Bench() as bench:
        home = bench.home()
        connect(url := home.open().postgres_url()).close()
        landing = home.civiclake("raw", "land", path, "--portal", "p", "--id", "r", "--json")
        return _checked(landing, url, landing.json["tables"][0]["table"], rows)


def _land_in_release(path: Path) -> Load:
    with Bench() as bench:
        home = bench.release_home()
        home.civiclake("raw", "versions")  # Starts Postgres, and creates the registry.
        landing = home.civiclake("raw", "land", path, "--portal", "p", "--id", "r", "--json")
        return _checked(
            landing, home.open().postgres_url(), landing.json["tables"][0]["table"], ROWS
        )


def _peer(python: object, program: str, path: Path, *arguments: object) -> Load:
    with Bench() as bench:
        connect(url := bench.home().open().postgres_url()).close()
        loading = bench.measure([python, PROGRAMS / program, path, url, *arguments])
        return _checked(loading, url, "peer.loaded" if "dlt" in program else "loaded", ROWS)


def _checked(measured: Measurement, url: str, table: str, rows: int) -> Load:
    with connect(url) as db:
        query = f"SELECT count(*), pg_total_relation_size('{table}') FROM {table}"
        ((count, disk_bytes),) = db.execute(query)
    assert count == rows, f"{table} has {count:,} rows, not {rows:,}"
    return Load(measured.seconds, measured.peak_mb, disk_bytes / 1e6)


def _made(name: str, write: Callable[[Path, Path], None], source: Path) -> Path:
    if not (path := source.with_name(name)).exists():
        write(source, unfinished := CACHE / name)
        unfinished.rename(path)
    return path


def _write_tenfold(source: Path, path: Path) -> None:
    header, newline, rows = source.read_bytes().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, newline, *[rows] * 10])


def _write_zip(source: Path, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(source, source.name)


def _sample(source: Path) -> list[dict[str, object]]:
    numbers = {
        "ID": int,
        "Cantidad": int,
        "Importe ($)": float,
        "Latitud": float,
        "Longitud": float,
    }
    with source.open(encoding="utf-8", newline="") as file:
        rows = islice(csv.DictReader(file), SAMPLE_ROWS)
        return [{key: numbers.get(key, str)(text) for key, text in row.items()} for row in rows]


def _write_json(source: Path, path: Path) -> None:
    path.write_text(json.dumps(_sample(source)))


def _write_workbook(source: Path, path: Path) -> None:
    book, records = openpyxl.Workbook(write_only=True), _sample(source)
    sheet = book.create_sheet()
    for row in [records[0].keys(), *(record.values() for record in records)]:
        sheet.append(list(row))
    book.save(path)
