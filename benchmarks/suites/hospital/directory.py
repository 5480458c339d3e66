"""CMS's whole directory: adding it, finding hospitals in it, and matching headers against it."""

import time

from benchmarks.harness.bench import Bench
from hospital_lakehouse.market.directory.addresses import parse_addresses
from hospital_lakehouse.market.directory.hospitals import read_directory
from hospital_lakehouse.market.directory.matching import Header, match

HEADERS = 6_000


def run(bench: Bench) -> None:
    home = bench.home()
    added = home.civiclake("hospital", "directory", "add", bench.corpus / "directory")
    bench.report("`hospital directory add`, of CMS's two lists and the websites", added.seconds)
    bench.report(
        "`hospital directory list`", home.civiclake("hospital", "directory", "list").seconds
    )
    for search in (["--near", "32803"], ["memorial"], ["--state", "TX"]):
        found = bench.median(lambda search=search: home.civiclake("hospital", "find", *search))
        bench.report(f"`hospital find {' '.join(search)}`", found.seconds, at_most=1)

    started = time.perf_counter()
    with home.open().lake() as lake:
        directory = read_directory(lake)
    npis = {ccn: npi for npi, ccns in directory.ccns_by_npi.items() for ccn in ccns}
    for hospital in list(directory.hospitals.values())[:HEADERS]:
        address = f"{hospital.address}, {hospital.city}, {hospital.state} {hospital.zip_code}"
        stated = [npis[hospital.ccn]] if hospital.ccn in npis else []
        match(Header([hospital.name], parse_addresses([address]), stated, None), directory)
    bench.report(f"Matching {HEADERS:,} headers", time.perf_counter() - started, at_most=5)

    removed = home.civiclake("hospital", "directory", "remove", "sites", "--apply")
    bench.report("`hospital directory remove`", removed.seconds)
