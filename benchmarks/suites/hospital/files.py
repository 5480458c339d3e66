"""`civiclake hospital ingest`, whole command, against `mrfkit FILE -f parquet` and the release."""

import csv
import gzip
import json
import re
import shutil
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.release import RELEASE

MAX_MB = 1000
# Under this memory_limit a load takes its smallest batches.
LOW_LIMIT, MAX_MB_UNDER_LOW_LIMIT = "192MB", 500
COPIES_IN_3_GB = 75
FILES_IN_FOLDER = 20
DOLLARS = "SELECT sum(dollar_amount) AS total FROM hospital.mart_segmented_dollar_rate"


def run(bench: Bench) -> None:
    as_json, tall = _generated(bench, "json", 1), _generated(bench, "tall", 1)
    peer_on_json = _mrfkit(bench, as_json)
    small = _against(bench, "JSON, 60 MB", as_json, peer_on_json, times_as_fast=6)
    parquet_bytes = sum(file["size_bytes"] for file in _manifest(small)["artifacts"].values())
    bench.report("JSON, 60 MB: Parquet", parquet_bytes / 1e6, "MB", at_most=20)
    small_tall = _against(bench, "Tall CSV, 40 MB", tall, _mrfkit(bench, tall), times_as_fast=13)

    advent = _real(bench, "adventhealth-orlando.json")
    _against(bench, "adventhealth-orlando, JSON, 37 MB", advent, _mrfkit(bench, advent))
    emory = _real(bench, "emory.tall.csv")
    _against(bench, "emory, tall CSV, 54 MB", emory, _mrfkit(bench, emory), times_as_fast=7)
    anderson = _real(bench, "md-anderson.wide.csv")
    name, baseline = "md-anderson, wide CSV, 126 MB", "mrfkit on the 60 MB JSON"
    _against(bench, name, anderson, peer_on_json, against=baseline, at_most=0.5)

    large = _generated(bench, "json", 10)
    home, built = _ten_times(bench, "JSON, 600 MB", large, small)
    reused = bench.median(lambda: _ingest(home, large))
    assert json.loads(reused.stdout)["reused"]
    name = "JSON, 600 MB: verified reuse"
    bench.report(name, reused.seconds, baseline=built.seconds, against="its build", at_most=0.1)
    release = _ingest(bench.release_home(), large).seconds
    bench.report("JSON, 600 MB", built.seconds, baseline=release, against=RELEASE, times_as_fast=1)
    (limited := bench.home()).open().settings_file.write_text(f'memory_limit = "{LOW_LIMIT}"')
    name = f"JSON, 600 MB, with memory_limit {LOW_LIMIT}: memory"
    bench.report(name, _ingest(limited, large).peak_mb, "MB", at_most=MAX_MB_UNDER_LOW_LIMIT)
    _ten_times(bench, "Tall CSV, 400 MB", _generated(bench, "tall", 10), small_tall)
    one_line = _ingest(bench.home(), _on_one_line(bench, large))
    bench.report("JSON, 600 MB, on one line: memory", one_line.peak_mb, "MB", at_most=MAX_MB)
    huge = _ingest(bench.home(), _repeated(bench, tall, COPIES_IN_3_GB))
    bench.report("Tall CSV, 3 GB", huge.seconds)
    bench.report("Tall CSV, 3 GB: memory", huge.peak_mb, "MB", at_most=MAX_MB)

    padded = _ingest(bench.home(), _with_padded_quotes(bench, tall))
    name = "Tall CSV, 40 MB, every cell quoted and padded"
    bench.report(name, padded.seconds, baseline=small_tall.seconds, against="clean", at_most=1.5)
    _folder(bench, bench.corpus / "cms" / "v3.tall.csv")


def _folder(bench: Bench, sample: Path) -> None:
    folder = bench.folder()
    for number in range(FILES_IN_FOLDER):
        shutil.copy(sample, folder / f"hospital-{number}.csv")
    together = bench.home().civiclake("hospital", "ingest", folder).seconds
    apart = FILES_IN_FOLDER * bench.median(lambda: _ingest(bench.home(), sample)).seconds
    name = f"A folder of {FILES_IN_FOLDER} small files"
    bench.report(name, together, baseline=apart, against="a command for each", times_as_fast=2)


def _against(
    bench: Bench, name: str, path: Path, peer: float, against: str = "mrfkit", **target: float
) -> Measurement:
    ours = bench.median(lambda: _ingest(bench.home(), path))
    bench.report(name, ours.seconds, baseline=peer, against=against, **target)
    release = bench.median(lambda: _ingest(bench.release_home(), path))
    bench.report(name, ours.seconds, baseline=release.seconds, against=RELEASE, times_as_fast=1)
    bench.report(f"{name}: memory", ours.peak_mb, "MB", at_most=MAX_MB)
    serial = _manifest(ours)["serial_seconds"]
    bench.report(f"{name}: the reading thread, which more cores do not shorten", serial)
    return ours


def _manifest(load: Measurement) -> dict[str, Any]:
    return json.loads(Path(json.loads(load.stdout)["manifest"]).read_text())


def _ten_times(
    bench: Bench, name: str, path: Path, small: Measurement
) -> tuple[BenchHome, Measurement]:
    home = bench.home()
    ours = _ingest(home, path)
    cents = json.loads(path.with_name(f"{path.name}.out").read_text())["dollar_cents"]
    answer = home.civiclake("sql", DOLLARS, "--format", "json").stdout
    assert json.loads(answer, parse_float=Decimal) == [{"total": Decimal(cents) / 100}]
    bench.report(name, ours.seconds, baseline=small.seconds, against="a tenth of it", at_most=10)
    bench.report(f"{name}: memory", ours.peak_mb, "MB", at_most=MAX_MB)
    return home, ours


def _ingest(home: BenchHome, path: Path) -> Measurement:
    return home.civiclake("hospital", "ingest", path, "--publisher", "bench", "--json")


def _mrfkit(bench: Bench, path: Path) -> float:
    return bench.measure(
        [bench.peer("mrfkit"), path, "-f", "parquet", "-o", bench.folder()]
    ).seconds


def _generated(bench: Bench, layout: str, scale: int) -> Path:
    name = "prices.json" if layout == "json" else "prices.csv"
    return bench.generated(name, "make_mrf.py", "{out}", "--layout", layout, "--scale", scale)


def _real(bench: Bench, name: str) -> Path:
    path = bench.folder() / name
    with gzip.open(bench.corpus / "hospital" / f"{name}.gz") as packed, path.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return path


def _repeated(bench: Bench, tall: Path, copies: int) -> Path:
    """Each copy's items are new ones, since their descriptions begin with its number."""
    *top, body = tall.read_bytes().split(b"\n", 3)
    marked = re.sub(rb'(?m)^("?)(?=.)', b"\\1\1", body)
    path = bench.folder() / tall.name
    with path.open("wb") as file:
        file.write(b"\n".join([*top, b""]))
        file.writelines(marked.replace(b"\1", b"%d " % number) for number in range(copies))
    return path


def _with_padded_quotes(bench: Bench, clean: Path) -> Path:
    path = bench.folder() / clean.name
    with clean.open(newline="") as source, path.open("w") as padded:
        for row in csv.reader(source):
            cells = (' "' + cell.replace('"', '""') + '"' if cell else "" for cell in row)
            print(",".join(cells), file=padded)
    return path


def _on_one_line(bench: Bench, pretty: Path) -> Path:
    path = bench.folder() / pretty.name
    with pretty.open("rb") as lines, path.open("wb") as line:
        while block := b"".join(lines.readlines(1 << 24)):
            line.write(re.sub(rb"\n *", b"", block.lstrip(b" ")))
    return path
