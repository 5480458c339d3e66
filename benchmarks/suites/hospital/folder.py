"""Many real files at once, from a folder or from their URLs, against both earlier releases."""

import json
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.release import RELEASES
from tests.web_server import WebServer

FILES = (
    *("market/dmc-harper.json", "market/stanford.json", "hospital/adventhealth-orlando.json"),
    *("hospital/emory.tall.csv", "hospital/marthas-vineyard.tall.csv"),
    *("hospital/banner.sample.tall.csv", "hospital/unc.sample.tall.csv"),
)
FIRST, LAST = RELEASES.values()
CORES_BUSY = 1.8


def run(bench: Bench) -> None:
    folder = bench.folder()
    for name in FILES:
        source = bench.corpus / f"{name}.gz"
        (folder / source.name).write_bytes(source.read_bytes())
    _folder(bench, folder)
    _fetch(bench, folder)


def _folder(bench: Bench, folder: Path) -> None:
    name, home, old = f"A folder of {len(FILES)} real files", bench.home(), bench.release_home(LAST)
    ours, theirs = (each.civiclake("hospital", "ingest", folder, "--json") for each in (home, old))
    bench.report(name, ours.seconds, baseline=theirs.seconds, against=LAST)
    first = bench.release_home(FIRST)  # It takes one file to a command.
    apart = sum(
        first.civiclake("hospital", "ingest", path, "--publisher", path.stem).seconds
        for path in folder.iterdir()
    )
    bench.report(name, ours.seconds, baseline=apart, against=FIRST)
    _use_of_cores(bench, name, home, ours)

    page = bench.folder() / "report.html"
    report, old_report = (h.civiclake("hospital", "report", "--html", page) for h in (home, old))
    bench.report(
        f"{name}, from an empty home to the report",
        ours.seconds + report.seconds,
        baseline=theirs.seconds + old_report.seconds,
        against=LAST,
        times_as_fast=1.5,
    )


def _fetch(bench: Bench, folder: Path) -> None:
    name, listing = f"A fetch of {len(FILES)} real files", bench.folder() / "publishers.csv"
    with ExitStack() as servers:
        rows = [
            f"{path.stem},{servers.enter_context(WebServer()).serve('/prices', path.read_bytes())}"
            for path in sorted(folder.iterdir())
        ]
        listing.write_text("\n".join(["id,url", *rows]))

        def fetch(home: BenchHome) -> Measurement:
            home.civiclake("hospital", "add", listing)
            return home.civiclake("hospital", "fetch")

        ours = fetch(home := bench.home())
        for commit in (LAST, FIRST):
            theirs = fetch(bench.release_home(commit))
            bench.report(name, ours.seconds, baseline=theirs.seconds, against=commit)
    _use_of_cores(bench, name, home, ours)


def _use_of_cores(bench: Bench, name: str, home: BenchHome, job: Measurement) -> None:
    manifests = [json.loads(path.read_text()) for path in home.path.glob("files/*/manifests/*/*")]
    assert len(manifests) == len(FILES)
    busy = job.cpu_seconds / job.seconds
    bench.report(f"{name}: cores busy", busy, "cores")
    bench.report(f"{name}: idle, of two cores", max(0, 2 - busy), "cores", at_most=2 - CORES_BUSY)
    # The readers share one interpreter, so this is the most that more cores cannot shorten.
    serial = sum(manifest["serial_seconds"] for manifest in manifests)
    bench.report(f"{name}: serial share", 100 * serial / job.cpu_seconds, "%")
    bench.report(f"{name}: memory", job.peak_mb, "MB")
