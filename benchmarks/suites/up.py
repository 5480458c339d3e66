"""`civiclake up`: its start and its idle cost, and its pages among thousands of publishers."""

import shutil
import time
from contextlib import suppress

import psutil
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness.bench import Bench, BenchHome
from benchmarks.seeding.homes import LARGE, SeededHome, seeded
from civiclake.services.guard import secret_prefix
from tests.ui import OFF_THE_NETWORK, Up

SETTLING_SECONDS, IDLE_SECONDS, PAGE_SECONDS = 20, 15, 120
# Each page, and words that it shows only once it has its data.
PAGES = {
    "assets/hospital/overview": "hospitals have a problem",
    "asset-groups": "openarg_marts",
    "assets/hospital/stg_payer_rate": "seeded-0",
    "assets/hospital/stg_payer_rate?view=partitions": "seeded-0",
    "assets/hospital/stg_payer_rate?view=checks": "Execution history",
    "runs": "refresh_hospital_overview",
    "automation": "hospital_inbox",
}


def run(bench: Bench) -> None:
    _empty_home(bench, bench.home())
    large_home(bench, seeded(bench, LARGE))


def _empty_home(bench: Bench, home: BenchHome) -> None:
    """The start creates Postgres too, and its server is counted in the idle figures."""
    started = time.perf_counter()
    with home.up() as running:
        bench.report("`up`: first start", time.perf_counter() - started)
        time.sleep(SETTLING_SECONDS)
        before, _ = _usage(running.process.pid)
        time.sleep(IDLE_SECONDS)
        after, memory = _usage(running.process.pid)
    bench.report("`up`: idle CPU", 100 * (after - before) / IDLE_SECONDS, "% of a core")
    bench.report("`up`: idle memory", memory / 1e6, "MB")


def large_home(bench: Bench, home: SeededHome) -> None:
    among = f"among {home.size.publishers:,} publishers"
    overview = home.program("dagster_job.py", "refresh_hospital_overview", "{}")
    bench.report(f"A refresh of the overview, {among}", overview.seconds)
    started = time.perf_counter()
    with home.up() as running:
        bench.report(f"`up`: start, {among}", time.perf_counter() - started)
        seconds = _open_pages(running)
    for path, each in seconds.items():
        bench.report(f"UI, /{path}, {among}", each)
    bench.report(f"UI, the slowest page, {among}", max(seconds.values()))


def _open_pages(running: Up) -> dict[str, float]:
    if not (chromium := shutil.which("chromium")):
        raise FileNotFoundError("The UI's pages need chromium on PATH.")
    site, seconds = running.site, {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)
        base = f"{site}{secret_prefix(running.token)}/"
        page = browser.new_page(base_url=base, viewport={"width": 1500, "height": 950})
        page.route(lambda url: not url.startswith(site), lambda request: request.abort())
        page.set_default_timeout(PAGE_SECONDS * 1000)
        expect.set_options(timeout=PAGE_SECONDS * 1000)
        page.goto(f"server_info?token={running.token}")
        for path, words in PAGES.items():
            started = time.perf_counter()
            page.goto(path)
            expect(page.get_by_text(words).first).to_be_visible()
            expect(page.get_by_text("fetching statuses")).to_have_count(0)
            seconds[path] = time.perf_counter() - started
    return seconds


def _usage(pid: int) -> tuple[float, int]:
    """CPU seconds, with those of ended children, and memory, with shared pages counted once."""
    seconds = memory = 0
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
            memory += process.memory_full_info().pss
    return seconds, memory
