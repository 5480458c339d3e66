"""A home of a given size. Its hospitals and its raw layer are each seeded again when outdated."""

import hashlib
import shutil
from dataclasses import dataclass

import dagster as dg
import msgspec
import psycopg

from benchmarks.harness.bench import CACHE, CHECKOUT, Bench, BenchHome
from benchmarks.seeding.copies import copy_run, price_file, publisher
from benchmarks.seeding.resources import small_csv
from civiclake.postgres.databases import dagster_database
from civiclake.services.instance import open_instance
from civiclake.services.processes import stop_everything
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.identity import transformation_fingerprint
from hospital_lakehouse.runs.manifest import Manifest
from hospital_lakehouse.runs.publication import remove_run
from tests.openarg_assets.ckan_portal import CkanPortal

EXTRA = "extra"
"""The ids of publishers that a suite adds begin with this. Their runs are not kept."""
MART = "SELECT provincia, sum(monto) AS monto FROM live_tables_by_pattern('city::*0') GROUP BY 1"
SETTINGS = """
# The daemon's runs would change the home, so they stay in its queue.
[dagster.concurrency.runs]
max_concurrent_runs = 0
[portals.city]
url = "{url}"
[[tributaries.lab.tables]]
bucket = "input-clean"
folder = "counts"
partition_keys = {{ sample = "string" }}
columns = {{ n = "bigint" }}
"""
HOSPITAL = '[hospitals.{id}]\nname = "Hospital {id}"\nurl = "{url}/{id}/standardcharges.csv"\n'


@dataclass(frozen=True)
class Size:
    publishers: int
    resources: int

    def __str__(self) -> str:
        return f"{self.publishers:,} and {self.resources:,}"


SMALL, LARGE = Size(60, 100), Size(6000, 10_000)


@dataclass(frozen=True)
class SeededHome(BenchHome):
    size: Size
    site: CkanPortal
    """On loopback: the portal `city`, and the host of every publisher's URL."""


def seeded(bench: Bench, size: Size) -> SeededHome:
    """With Postgres running."""
    path = CACHE / "seeded" / f"{size.publishers}-{size.resources}"
    home = SeededHome(path, size, bench.enter_context(CkanPortal()))
    bench.callback(stop_everything, home.open())
    publishers = [publisher(number) for number in range(size.publishers)]

    migrations = sorted((CHECKOUT / "openarg_assets" / "migrations").rglob("*.sql"))
    registry = hashlib.sha256(b"".join(file.read_bytes() for file in migrations)).hexdigest()
    raw_done = path / f"raw-{registry[:12]}"
    if not raw_done.exists():
        stop_everything(home.open())
        shutil.rmtree(path)
    _configure(home, publishers)
    if not raw_done.exists():
        _harvest(home)
        raw_done.touch()
    if not (hospitals_done := path / f"hospitals-{_hospitals_stamp(size)[:12]}").exists():
        _load_hospitals(home, publishers)
        hospitals_done.touch()
    _remove_extras(home)
    home.civiclake("raw", "marts")
    return home


def _hospitals_stamp(size: Size) -> str:
    """Nothing rebuilds the large home's runs, so they serve for as long as they can be read."""
    shapes = [msgspec.json.schema(Manifest), *(model.table for model in models().values())]
    readable = hashlib.sha256(msgspec.json.encode(shapes)).hexdigest()
    return readable if size == LARGE else transformation_fingerprint()


def _configure(home: SeededHome, publishers: list[str]) -> None:
    opened, url = home.open(), home.site.url
    opened.lay_out()
    hospitals = "".join(HOSPITAL.format(id=key, url=url) for key in publishers)
    opened.settings_file.write_text(SETTINGS.format(url=url) + hospitals)
    (opened.marts / "amounts.sql").write_text(MART)
    for key in publishers:
        (opened.inbox / "hospital" / key).mkdir(exist_ok=True)


def _harvest(home: SeededHome) -> None:
    print(f"  landing {home.size.resources:,} resources", flush=True)
    for number in range(home.size.resources):
        home.site.publish(f"r{number:05}", small_csv(number))
    home.open().postgres_url()
    home.civiclake("raw", "harvest", "city")


def _load_hospitals(home: SeededHome, publishers: list[str]) -> None:
    print(f"  publishing {len(publishers):,} hospitals", flush=True)
    shutil.rmtree(home.path / "files", ignore_errors=True)
    for stale in (*home.path.glob("hospitals-*"), *home.path.glob("catalog.sqlite*")):
        stale.unlink()
    with psycopg.connect(dagster_database(home.open().postgres_url())) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    original, *others = publishers
    source = home.path / "prices.csv"
    source.write_bytes(price_file(original))
    home.program("dagster_hospital.py", source, original)
    copy_run(home.open(), original, others)


def _remove_extras(home: SeededHome) -> None:
    with home.open().lake() as lake:
        for run in registered_runs(lake.catalog):
            if run.publisher_id.startswith(EXTRA):
                remove_run(lake, run)
    with open_instance(home.open()) as instance:
        for run_id in instance.get_run_ids(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])):
            instance.delete_run(run_id)
        for key in instance.get_dynamic_partitions("publisher"):
            if key.startswith(EXTRA):
                instance.delete_dynamic_partition("publisher", key)
    home.civiclake("raw", "cleanup", "--keep-last", 1, "--soak-days", 0, "--apply")
