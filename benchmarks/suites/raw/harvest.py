"""Harvesting 1,000 small resources from a loopback portal, against a bare loop."""

import json
import statistics
import sys
from collections.abc import Callable
from functools import partial

from benchmarks.harness.bench import PROGRAMS, Bench, BenchHome
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.release import RELEASE
from benchmarks.seeding.resources import ROWS, small_csv
from openarg_assets.database import connect
from openarg_assets.portals.portal import Portal
from tests.openarg_assets.ckan_portal import CkanPortal

RESOURCES = 1000


def run(bench: Bench) -> None:
    site = bench.enter_context(CkanPortal())
    _publish(site, 0)
    links = bench.folder() / "links.json"
    links.write_text(json.dumps([resource["url"] for resource in site.resources.values()]))

    def bare_loop() -> Measurement:
        url = _ready_home(bench, site).open().postgres_url()
        return bench.measure([sys.executable, PROGRAMS / "bare_harvest.py", links, url])

    target = {"baseline": bench.median(bare_loop).seconds, "against": "bare loop", "at_most": 3}
    homes: list[BenchHome] = []

    def first_harvest(harvest: Callable[[BenchHome], Measurement]) -> Measurement:
        homes.append(home := _ready_home(bench, site))
        home.program("dagster_harvest.py")  # Dagster's own tables
        measured = harvest(home)
        assert _tables_and_rows(home) == (RESOURCES, RESOURCES * ROWS)
        return measured

    for door, harvest in (("by command", _by_command), ("in Dagster", _in_dagster)):
        first = bench.median(partial(first_harvest, harvest))
        home = homes[-1]
        bench.report(f"{RESOURCES:,} resources, {door}", first.seconds, **target)
        bench.report(f"{RESOURCES:,} resources, {door}, peak memory", first.peak_mb, "MB")

        site.bodies_sent()
        bench.report(f"again unchanged, {door}", harvest(home).seconds, **target)
        work_done = len(site.bodies_sent()) + _tables_and_rows(home)[0] - RESOURCES
        bench.report(f"again unchanged, {door}, bodies and tables", work_done, "", at_most=0)
    _changed_against_new(bench, site)


def _changed_against_new(bench: Bench, site: CkanPortal) -> None:
    def new_then_changed(home: BenchHome) -> tuple[float, float]:
        home.civiclake("raw", "versions")  # Starts Postgres, and creates the registry.
        seconds = []
        for edition in range(2):
            _publish(site, edition)
            harvest = home.civiclake("raw", "harvest", site.url, "--id", "city", "--json")
            assert harvest.json["landed"] == RESOURCES
            seconds.append(harvest.seconds)
        return seconds[0], seconds[1]

    turns = [new_then_changed(bench.home()) for _ in range(3)]
    new, changed = map(statistics.median, zip(*turns, strict=True))
    _, released = new_then_changed(bench.release_home())
    name = f"{RESOURCES:,} changed resources"
    bench.report(name, changed, baseline=new, against="new ones", at_most=1)
    bench.report(name, changed, baseline=released, against=RELEASE)


def _publish(site: CkanPortal, edition: int) -> None:
    for number in range(RESOURCES):
        site.publish(f"r{number:04}", small_csv(edition * RESOURCES + number))


def _by_command(home: BenchHome) -> Measurement:
    return home.civiclake("raw", "harvest", "city")


def _in_dagster(home: BenchHome) -> Measurement:
    return home.program("dagster_harvest.py", "city")


def _ready_home(bench: Bench, site: CkanPortal) -> BenchHome:
    """With Postgres running and the portal named."""
    home = bench.home()
    home.open().save_entries("portals", {"city": Portal(url=site.url)})
    connect(home.open().postgres_url()).close()
    return home


def _tables_and_rows(home: BenchHome) -> tuple[int, int]:
    with connect(home.open().postgres_url()) as db:
        [(tables, rows)] = db.execute(
            "SELECT count(*) AS n, sum(row_count) FROM raw_table_versions"
        )
    return tables, rows
