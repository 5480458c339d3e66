"""Many real files at once, from a folder or from their URLs, against the last release."""

import json
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.measuring import Measurement
from benchmarks.suites.hospital.compare import BASELINE, ONE_MORE, REAL
from tests.web_server import WebServer

CORES_BUSY = 1.8


def run(bench: Bench) -> None:
    folder = bench.folder()
    for source in (path for pattern in (*REAL, ONE_MORE) for path in bench.corpus.glob(pattern)):
        (folder / source.name).write_bytes(source.read_bytes())
    files = f"{len(list(folder.iterdir()))} real files"
    _folder(bench, folder, f"A folder of {files}")
    _fetch(bench, folder, f"A fetch of {files}")


def _folder(bench: Bench, folder: Path, name: str) -> None:
    home, old = bench.home(), bench.release_home(BASELINE)
    ours, theirs = (each.civiclake("hospital", "ingest", folder, "--json") for each in (home, old))
    bench.report(name, ours.seconds, baseline=theirs.seconds, against=BASELINE)
    _use_of_cores(bench, name, home, ours)

    page = bench.folder() / "report.html"
    report, old_report = (h.civiclake("hospital", "report", "--html", page) for h in (home, old))
    bench.report(
        f"{name}, from an empty home to the report",
        ours.seconds + report.seconds,
        baseline=theirs.seconds + old_report.seconds,
        against=BASELINE,
        times_as_fast=1.5,
    )


def _fetch(bench: Bench, folder: Path, name: str) -> None:
    listing = bench.folder() / "publishers.csv"
    with ExitStack() as servers:
        rows = [
            f"{path.stem},{servers.enter_context(WebServer()).serve('/prices', path.read_bytes())}"
            for path in sorted(folder.iterdir())
        ]
        listing.write_text("\n".join(["id,url", *rows]))

        def fetch(home: BenchHome) -> Measurement:
            home.civiclake("hospital", "add", listing)
            return home.civiclake("hospital", "fetch")

        ours, theirs = fetch(home := bench.home()), fetch(bench.release_home(BASELINE))
    bench.report(name, ours.seconds, baseline=theirs.seconds, against=BASELINE)
    _use_of_cores(bench, name, home, ours)


def _use_of_cores(bench: Bench, name: str, home: BenchHome, job: Measurement) -> None:
    manifests = [json.loads(path.read_text()) for path in home.path.glob("files/*/manifests/*/*")]
    busy = job.cpu_seconds / job.seconds
    bench.report(f"{name}: cores busy", busy, "cores")
    bench.report(f"{name}: idle, of two cores", max(0, 2 - busy), "cores", at_most=2 - CORES_BUSY)
    # The readers share one interpreter, so this is the most that more cores cannot shorten.
    serial = sum(manifest["serial_seconds"] for manifest in manifests)
    bench.report(f"{name}: serial share", 100 * serial / job.cpu_seconds, "%")
    bench.report(f"{name}: memory", job.peak_mb, "MB")
