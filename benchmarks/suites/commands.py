"""Every command and Dagster job that no other suite times, start-up included, in two homes.

The homes are those of the `scale` suite. To keep this suite short, what reads the whole lake is
timed in a twentieth of the large home, and the two homes of a figure are timed at the same time.
With only two cores, that makes the figures err on the slow side.
"""

import json
import statistics
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl
import typer

from benchmarks.harness.bench import Bench
from benchmarks.harness.measuring import Measurement
from benchmarks.seeding.copies import price_file, publisher
from benchmarks.seeding.homes import EXTRA, LARGE, SMALL, SeededHome, Size, seeded
from benchmarks.seeding.resources import small_csv
from benchmarks.suites.hospital.compare import forget_market
from civiclake.catalog_contents import user_table
from civiclake.cli.main import app
from civiclake.definitions import build_definitions, ignore_preview_warnings
from civiclake.home import Home
from civiclake.services.instance import open_instance
from openarg_assets.cleanup.sweeps import Sweep
from openarg_assets.defs.marts import MART_TAG

MEDIUM = Size(300, 500)
BATCH_JOB = "land_portal_batch"
TIMED_ELSEWHERE = {
    BATCH_JOB,
    *("status", "sql", "hospital ingest", "raw land", "raw harvest", "catalog write"),
    *("load_hospital_file", "harvest_portal", "catalog iceberg"),
    *("hospital find", "hospital directory add", "hospital directory list"),
    *("hospital directory remove", "hospital reprice"),
    "worker",  # It has no end to time. `make test-celery` runs it.
}
TABLE = "lab/input-clean/counts"
DUE = 10
MAKE_DUE = """
UPDATE cached_datasets
SET requested_at = now(), heavy = {heavy}, listed_url = '{url}/files/' || source_id
WHERE portal = 'city' AND source_id < 'r{count:05}'
"""

Timing = Callable[[SeededHome], Measurement]


def run(bench: Bench) -> None:
    ignore_preview_warnings()
    small, medium, large = (seeded(bench, size) for size in (SMALL, MEDIUM, LARGE))
    with ThreadPoolExecutor(2) as pool:
        for homes, timings in (((small, medium), IN_MEDIUM), ((small, large), IN_LARGE)):
            for name, timing in timings.items():
                for home, measured in zip(homes, list(pool.map(timing, homes)), strict=True):
                    bench.report(f"`{name}`, among {home.size}", measured.seconds)
        for home, figures in zip(homes, list(pool.map(_start_and_stop, homes)), strict=True):
            for name, seconds in figures.items():
                bench.report(f"`{name}`, among {home.size}", seconds)
    _compare_batches(bench, small, large)
    bench.report("`demo`", bench.home().civiclake("demo").seconds)


def untimed(home: Home) -> set[str]:
    """The commands and jobs that no suite times. A test requires there to be none."""

    def commands(group: object, path: str) -> Iterator[str]:
        if not isinstance(group, typer.core.TyperGroup):
            yield path.strip()
            return
        for name in group.list_commands(None):
            yield from commands(group.get_command(None, name), f"{path} {name}")

    jobs = {job.name for job in build_definitions(home).resolve_all_job_defs()}
    timed = {"demo", "up", "down", *IN_MEDIUM, *IN_LARGE, *TIMED_ELSEWHERE}
    return {*commands(typer.main.get_command(app), ""), *jobs} - {"__ASSET_JOB"} - timed


def command(
    name: str, *arguments: object, given: Callable[[SeededHome], list[object]] = lambda _: []
) -> Mapping[str, Timing]:
    """`given` prepares the home, and returns any further arguments."""
    return {name: lambda home: home.civiclake(*name.split(), *arguments, *given(home))}


def job(
    name: str, given: Callable[[SeededHome], object] = lambda _: None, **options: object
) -> Mapping[str, Timing]:
    def timing(home: SeededHome) -> Measurement:
        given(home)
        return home.program("dagster_job.py", name, json.dumps(options))

    return {name: timing}


def _no_market(home: SeededHome) -> list[object]:
    forget_market(home)
    return []


def _two_files(home: SeededHome) -> list[object]:
    file = home.path / "prices.csv"
    for ending in (b"", b"\n"):
        file.write_bytes(price_file(EXTRA) + ending)
        home.civiclake("hospital", "ingest", file, "--publisher", EXTRA)
    return [EXTRA]


def _new_url(home: SeededHome) -> list[object]:
    name = f"{EXTRA}-{uuid.uuid4().hex}"
    return [name, home.site.serve(f"/{name}.csv", price_file(name))]


def _only_new_url(home: SeededHome) -> list[object]:
    """The others' are taken away: their one host would be asked only once a second."""
    settings, (name, url) = home.open().settings_file, _new_url(home)
    settings.write_text(settings.read_text().replace('"\nurl =', '"\n# url ='))
    home.civiclake("hospital", "add", name, url)
    return [name]


def _fee_schedule(home: SeededHome) -> list[object]:
    """As long as CMS's Addendum B."""
    rows = "".join(f"{code},{code / 100}\n" for code in range(70_000, 89_000))
    (file := home.path / "rates-2026.csv").write_text(f"code,amount\n{rows}")
    return [file]


def _site_index(home: SeededHome) -> list[object]:
    """With a location for each publisher."""
    names = map(publisher, range(home.size.publishers))
    index = "".join(f"location-name: {x}\nmrf-url: {home.site.url}/{x}.csv\n\n" for x in names)
    return [home.site.serve("/cms-hpt.txt", index.encode())]


def _foreign_partition(home: SeededHome, *, announced: bool = False) -> list[object]:
    value = f"sample={uuid.uuid4().hex}"
    root, folder = home.path / "files", f"{user_table(home.open(), TABLE).location}/{value}"
    pl.DataFrame({"n": [1]}).write_parquet(root / folder / "n.parquet", mkdir=True)
    if announced:
        (root / "_finished" / folder).mkdir(parents=True)
        (root / "_finished" / folder / "_SUCCESS").touch()
    return ["-p", value]


def _registered_partition(home: SeededHome) -> list[object]:
    partition = _foreign_partition(home)
    home.civiclake("catalog", "register", TABLE, *partition)
    return partition


def _due_resources(home: SeededHome, *, heavy: bool) -> None:
    """Some resources have new contents, and a crawl has asked for them."""
    for number in range(DUE):
        home.site.publish(f"r{number:05}", small_csv(time.time_ns()))
    home.civiclake("raw", "sql", MAKE_DUE.format(url=home.site.url, count=DUE, heavy=heavy))
    with open_instance(home.open()) as instance:
        instance.add_dynamic_partitions("portal", ["city"])


def _two_versions(home: SeededHome) -> list[object]:
    file, name = home.path / "resource.csv", uuid.uuid4().hex
    for seed in range(2):
        file.write_bytes(small_csv(seed))
        home.civiclake("raw", "land", file, "--portal", EXTRA, "--id", name)
    return [f"{EXTRA}::{name}"]


def _older_version(home: SeededHome) -> list[object]:
    return [*_two_versions(home), 1]


def _compare_batches(bench: Bench, small: SeededHome, large: SeededHome) -> None:
    """In turns and not side by side, since this figure has a target."""
    [timing] = job(BATCH_JOB, partial(_due_resources, heavy=False), partition_key="city").values()
    turns = [[timing(home).seconds for home in (small, large)] for _ in range(3)]
    few, many = map(statistics.median, zip(*turns, strict=True))
    name = f"`{BATCH_JOB}`, among {large.size.resources:,} resources"
    bench.report(name, many, baseline=few, against=f"among {small.size.resources}", at_most=1.3)


def _start_and_stop(home: SeededHome) -> dict[str, float]:
    started = time.perf_counter()
    with home.up():
        return {"up": time.perf_counter() - started, "down": home.civiclake("down").seconds}


IN_MEDIUM = {
    **command("hospital verify"),
    **command("hospital rebuild", publisher(42)),
    **command("hospital compare", "70551", given=_no_market),
    **command("hospital market", given=_no_market),
    **command("hospital payers"),
    **command("hospital rank"),
    **command("hospital insurers"),
    **command("hospital cash"),
    **command("hospital scorecard"),
    **command("hospital report", given=lambda home: ["--html", home.path / "report.html"]),
    **command("catalog check"),
    **command("catalog rebuild", "--apply"),
    **job("refresh_hospital_market", _no_market),
    **job("check_catalog"),
    **job("refresh_hospital_overview"),
    **job("refresh_portal_overview"),
    **job("export_warehouse"),
    **command("catalog export"),
    **command("hospital findings"),
    **command("hospital remove", "--apply", given=_two_files),
    **job("purge_run_history", run_config={"ops": {"purge_old_runs": {"config": {"days": 1}}}}),
}
IN_LARGE = {
    **command("init"),
    **command("dagster", "asset", "list"),
    **command("hospital list"),
    **command("hospital changes", given=_two_files),
    **command("hospital benchmark add", given=_fee_schedule),
    **command("hospital benchmark list"),
    **command("hospital benchmark remove", "own", "--apply"),
    **command("hospital cleanup", "--apply"),
    **command("hospital discover", given=_site_index),
    **command("hospital add", given=_new_url),
    **command("hospital fetch", given=_only_new_url),
    **job("fetch_hospital_files", _only_new_url),
    **job("remove_replaced_hospital_runs"),
    **job(
        "report_changes",
        run_config={"ops": {"report_state": {"config": {"publishers": [publisher(42)]}}}},
    ),
    **command("raw portals"),
    **command("raw versions"),
    **command("raw search", "monto", "r00042"),
    **command("raw sql", "SELECT * FROM mart.amounts"),
    **command("raw resources"),
    **command("raw check", "city"),
    **command("raw diff", "--key", "id", given=_two_versions),
    **command("raw promote", given=_older_version),
    **command("raw remove", "--apply", given=_two_versions),
    **command("raw marts", "--force"),
    **command("raw cleanup", "--apply"),
    **job("land_heavy_files", partial(_due_resources, heavy=True), partition_key="city"),
    **job("refresh_marts"),
    **job("refresh_new_mart", tags={MART_TAG: "amounts"}),
    **{name: timing for sweep in Sweep for name, timing in job(sweep.value).items()},
    **command("catalog list"),
    **command("catalog register", TABLE, given=_foreign_partition),
    **command("catalog drop", TABLE, "--apply", given=_registered_partition),
    **job("register_finished_partitions", partial(_foreign_partition, announced=True)),
}
