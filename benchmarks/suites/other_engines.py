"""What the Iceberg mirror costs after one load, and what one code's prices fetch from S3."""

import itertools
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import msgspec

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.harness.release import RELEASE
from benchmarks.seeding.copies import price_file, publisher
from catalog_layout.lake import Lake
from catalog_layout.schema.partitions import Partition, partition_location
from civiclake.catalog_contents import iceberg_mirror
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.verification import read_manifest
from tests.strict_aws import StrictAws, strict_aws

FEW, MANY = 20, 2000
TURNS = 5
HOSPITALS = (
    "emory.tall.csv.gz",
    "adventhealth-orlando.json.gz",
    "marthas-vineyard.tall.csv.gz",
    "md-anderson.wide.csv.gz",
)
CODE = "70551"
ONE_CODE = f"FROM hospital.price_comparison WHERE code_key = 'CPT:{CODE}'"


def run(bench: Bench) -> None:
    few, many = (_refresh_after_a_load(bench, size) for size in (FEW, MANY))
    # In turns, so that whatever else the machine does weighs on both alike.
    turns = [(few(), many()) for _ in range(TURNS)]
    baseline, seconds = map(statistics.median, zip(*turns, strict=True))
    label = f"Iceberg refresh after one load, among {MANY:,} publishers, without start-up"
    bench.report(label, seconds, baseline=baseline, against=f"among {FEW}", at_most=2)

    with strict_aws() as aws:
        ours, theirs = (_fetched(bench, aws, home) for home in (bench.home(), bench.release_home()))
    for name, megabytes in ours.items():
        label = f"Fetched from S3 by {name}, among {len(HOSPITALS)} hospitals"
        bench.report(label, megabytes, "MB", baseline=theirs[name], against=RELEASE, at_most=0.1)


def _refresh_after_a_load(bench: Bench, publishers: int) -> Callable[[], float]:
    """Gives a function that loads a publisher's next file, and times the refresh after it."""
    home = bench.home().open()
    lake = bench.enter_context(home.lake())
    file, versions = home.path / "prices.csv", itertools.count(1)

    def load_and_refresh(prepare: Callable[[], None] = lambda: None) -> float:
        file.write_bytes(price_file(publisher(0)) + b"\n" * next(versions))
        ingest(lake, file, publisher(0))
        prepare()
        start = time.perf_counter()
        with iceberg_mirror(home, lake) as mirror:
            outcomes = mirror.refresh()
        seconds = time.perf_counter() - start
        assert {"created", "updated"} & {each.status for each in outcomes}
        assert not any(each.problem for each in outcomes)
        return seconds

    load_and_refresh(lambda: _link_run(lake, list(map(publisher, range(1, publishers)))))
    return load_and_refresh


def _link_run(lake: Lake, others: list[str]) -> None:
    """Register the lake's one run under each other id too. The mirror reads only files' footers."""
    [original] = registered_runs(lake.catalog)
    partitions = read_manifest(lake, original).partitions
    linked = []
    for other, old in itertools.product(others, partitions):
        run = msgspec.structs.replace(original, publisher_id=other)
        parameters = old.parameters and old.parameters | {"run": msgspec.json.encode(run).decode()}
        location = partition_location(old.table, run.values)
        linked.append(Partition(old.table, run.values, location, old.files, parameters))
        source, link = (Path(lake.storage.uri(p.file_keys[0])) for p in (old, linked[-1]))
        link.parent.mkdir(parents=True)
        link.hardlink_to(source)
    lake.catalog.register(linked)


def _fetched(bench: Bench, aws: StrictAws, home: BenchHome) -> dict[str, float]:
    """The megabytes that S3 sends for each question, once any index has been built."""
    (home.path / "civiclake.toml").write_text(f'files = "{aws.new_bucket()}"\n')
    questions = {
        "`compare` of one code": ("hospital", "compare", CODE),
        "`sql` on one code of `hospital.price_comparison`": ("sql", ONE_CODE),
    }
    megabytes = {}
    with mock.patch.dict(os.environ, aws.environment):
        for name in HOSPITALS:
            source = bench.corpus / "hospital" / name
            home.civiclake("hospital", "ingest", source, "--publisher", name.partition(".")[0])
        home.civiclake("hospital", "compare", CODE)
        for name, command in questions.items():
            before = aws.bytes_sent
            home.civiclake(*command)
            megabytes[name] = (aws.bytes_sent - before) / 1e6
    return megabytes
