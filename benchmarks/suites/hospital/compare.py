"""The market: against the last release on invented and real files, and at ten times the size."""

import json
import os
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from math import isclose
from pathlib import Path

from hospital_lakehouse.market.store.packs import FOLDER

from benchmarks.harness.bench import CACHE, PROGRAMS, Bench, BenchHome, ReleaseHome
from benchmarks.harness.release import RELEASE
from benchmarks.seeding.copies import copy_files, publisher
from catalog_layout.writes import remove_table
from hospital_lakehouse.market.services.common import common_services
from hospital_lakehouse.market.tables.declarations import marts
from tests.hospital_lakehouse.price_files import group, hospital, item, rate

HOSPITALS = 100
SEEDS = 10
SCALE = 0.25
"""Of a file of 247,000 rates. So 100 hospitals have 6 million."""
PAYERS = ("Aetna", "Cigna", "UnitedHealthcare", "Anthem", "Humana", "Centene", "Oscar", "Molina")
PLANS = ("PPO", "HMO", "Medicare Advantage", "Medicaid")
REAL = (
    "market/*.gz",
    "hospital/adventhealth-orlando.json.gz",
    "hospital/emory.tall.csv.gz",
    "hospital/md-anderson.wide.csv.gz",
)
LENIENT = ("--max-rejected", 0.05)
REAL_EXTRA = "marthas-vineyard.tall.csv.gz"
SCANS = {"codes": "DuckDB scan of the codes", "text": "DuckDB scan for the code's text"}


def run(bench: Bench) -> None:
    code = _first_code(_price_file(bench, 0))
    extra = _named_copy(bench, HOSPITALS, f"Hospital {HOSPITALS}")
    home = against_release(bench, f"{HOSPITALS} hospitals", loaded_by_release(bench), code, extra)
    one_code(bench, home, code)
    extra = bench.corpus / "hospital" / REAL_EXTRA
    against_release(bench, "10 real hospitals", _real_market(bench), "70551", extra)
    at_ten_times(bench)


def against_release(
    bench: Bench, among: str, seeded: ReleaseHome, code: str, extra: Path
) -> BenchHome:
    """Gives today's home, with its market built."""
    old, new = bench.release_home(), bench.home()
    first, again = {}, {}
    for home in (old, new):
        shutil.copytree(seeded.path, home.path, copy_function=_link_parquet, dirs_exist_ok=True)
        steps = home.civiclake("hospital", "compare", code), home.civiclake("hospital", "market")
        first[home] = sum(step.seconds for step in steps)
        home.civiclake("hospital", "ingest", extra, "--publisher", "one-more")
        again[home] = home.civiclake("hospital", "market")
    name = f"first comparison and first market, {among}"
    bench.report(name, first[new], baseline=first[old], against=RELEASE, at_most=0.5)
    name = f"market refresh after one more load, {among}"
    bench.report(
        name, again[new].seconds, baseline=again[old].seconds, against=RELEASE, at_most=0.1
    )
    bench.report(f"{name}, peak memory", again[new].peak_mb, "MB", at_most=1000)
    return new


def one_code(bench: Bench, new: BenchHome, code: str) -> None:
    question = ("hospital", "compare", code)
    ours = bench.median(partial(new.civiclake, *question), 5).seconds
    answer = new.civiclake(*question, "--json").json
    for way, against in SCANS.items():
        command = [sys.executable, PROGRAMS / "plain_compare.py", new.path, code, way]
        scan = bench.median(partial(bench.measure, command))
        require_same_median(answer, scan.json)
        bench.report(
            f"compare, {HOSPITALS} hospitals", ours, baseline=scan.seconds, against=against
        )
    view = f"FROM hospital.price_comparison WHERE code_key = 'CPT:{code}'"
    in_view = bench.median(partial(new.civiclake, "sql", view), 5).seconds
    bench.report("one code from the view", in_view, baseline=ours, against="compare", at_most=1.5)
    bench.report("compare by words", new.civiclake("hospital", "compare", "knee", "stent").seconds)


def at_ten_times(bench: Bench) -> None:
    original, extra = _basket_file(bench, publisher(0)), _basket_file(bench, "One more")
    commands = {
        "compare": (("70551",), 3),
        **dict.fromkeys(("rank", "insurers", "cash", "scorecard"), ((), 10)),
        "report": (("--html", bench.folder() / "report.html"), 10),
    }
    seconds = []
    for count in (HOSPITALS, 10 * HOSPITALS):
        home = bench.home()
        home.civiclake("hospital", "ingest", original, "--publisher", publisher(0))
        copy_files(home.open(), publisher(0), [publisher(n) for n in range(1, count)])
        home.civiclake("hospital", "market")
        home.civiclake("hospital", "ingest", extra, "--publisher", "one-more")
        refresh = home.civiclake("hospital", "market")
        seconds.append({"market": refresh.seconds})
        for name, (arguments, _) in commands.items():
            attempt = partial(home.civiclake, "hospital", name, *arguments)
            seconds[-1][name] = bench.median(attempt).seconds
    few, many = seconds
    among, against = f"among {10 * HOSPITALS:,} small hospitals", f"among {HOSPITALS}"
    name = f"market refresh after one more load, {among}"
    bench.report(name, many["market"], baseline=few["market"], against=against, at_most=12)
    bench.report(f"{name}, peak memory", refresh.peak_mb, "MB", at_most=1000)
    for name, (_, most) in commands.items():
        bench.report(
            f"{name}, {among}", many[name], baseline=few[name], against=against, at_most=most
        )


def loaded_by_release(bench: Bench) -> ReleaseHome:
    """Both releases read these loads, which have no market yet. They are made once."""
    home = ReleaseHome(CACHE / "compare" / f"{RELEASE}-{HOSPITALS}-{SCALE}")

    def load(number: int) -> None:
        path = _named_copy(bench, number, f"Hospital {number}")
        home.civiclake("hospital", "ingest", path, "--publisher", f"hospital-{number}")
        path.unlink()

    if not (done := home.path / "loaded").exists():
        print(f"  loading {HOSPITALS} hospitals", flush=True)
        for number in range(SEEDS):
            _price_file(bench, number)
        load(0)  # It makes the home.
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(load, range(1, HOSPITALS)))
        done.touch()
    return home


def _real_market(bench: Bench) -> ReleaseHome:
    home = ReleaseHome(CACHE / "compare" / f"{RELEASE}-real")
    if not (done := home.path / "loaded").exists():
        for path in (path for pattern in REAL for path in bench.corpus.glob(pattern)):
            publisher_id = path.name.partition(".")[0]
            home.civiclake("hospital", "ingest", path, "--publisher", publisher_id, *LENIENT)
        done.touch()
    return home


def forget_market(home: BenchHome) -> None:
    with home.open().lake() as lake:
        for table in marts():
            remove_table(lake, table.mart)
        lake.storage.delete([file.key for file in lake.storage.list(FOLDER)])


def require_same_median(answer: dict, scanned: float | None) -> None:
    wanted = {"plan_class": "medicare", "price_type": "negotiated", "setting": "outpatient"}
    [ours] = {
        price["market_median"]
        for price in answer["comparisons"][0]["prices"]
        if wanted.items() <= price.items() and price["modifiers"] is None
    }
    if not (ours and scanned and isclose(ours, scanned, rel_tol=1e-6)):
        raise RuntimeError(f"The scan gives a market median of {scanned}, and the command {ours}.")


def _basket_file(bench: Bench, name: str) -> Path:
    """The common services alone, each under 32 plans: about 6,000 rates."""
    prices = random.Random(name)
    items = [
        item(
            group(
                *(rate(prices.randrange(500, 1500), *plan) for plan in product(PAYERS, PLANS)),
                setting=service.setting,
                discounted_cash=800,
            ),
            description=service.name,
            codes=[(service.code, service.code_type)],
        )
        for service in common_services()
    ]
    path = bench.folder() / "prices.json"
    path.write_text(json.dumps(hospital(*items, hospital_name=name)))
    return path


def _price_file(bench: Bench, number: int) -> Path:
    options = ("--seed", number % SEEDS + 1, "--scale", SCALE)
    return bench.generated("prices.json", "make_mrf.py", "{out}", *options)


def _named_copy(bench: Bench, number: int, name: str) -> Path:
    """Hospitals of the same name would have one vote together."""
    path, content = bench.folder() / "prices.json", _price_file(bench, number).read_bytes()
    path.write_bytes(
        content.replace(b'"hospital_name": "', f'"hospital_name": "{name} '.encode(), 1)
    )
    return path


def _first_code(path: Path) -> str:
    """The first of the file's CPT codes that has a plain Medicare Advantage price."""
    return next(
        listed["code_information"][1]["code"]
        for listed in json.loads(path.read_bytes())["standard_charge_information"]
        for charge in listed["standard_charges"]
        for stated in charge.get("payers_information", [])
        if (charge["setting"], charge.get("modifier_code")) == ("outpatient", None)
        and (stated["plan_name"], stated["methodology"]) == ("Medicare Advantage", "fee schedule")
    )


def _link_parquet(source: str, target: str) -> None:
    (os.link if source.endswith(".parquet") else shutil.copy2)(source, target)
