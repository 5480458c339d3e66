"""The real UI and daemon, as `civiclake up` runs them, and a real browser."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from civiclake.services.guard import secret_prefix
from civiclake.services.processes import stop_everything

PATIENCE_MS = 240_000
OFF_THE_NETWORK = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=300):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return value


@dataclass
class Up:
    process: subprocess.Popen
    port: int
    link: str
    log: Path

    @property
    def site(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def token(self):
        return self.link.partition("token=")[2]

    def graphql(self, query, **variables):
        reply = httpx.post(
            f"{self.site}/graphql",
            json={"query": query, "variables": variables},
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=PATIENCE_MS / 1000,
            trust_env=False,
        )
        assert reply.is_success and "errors" not in reply.json(), reply.text
        return reply.json()["data"]


@contextmanager
def running_up(home, log, environment):
    port = free_port()
    command = [sys.executable, "-m", "civiclake", "up", "--port", str(port)]
    options = {"stdout": subprocess.PIPE, "text": True, "env": environment}
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors, **options) as process:
        try:
            announced = process.stdout.readline()
            assert announced.startswith("The UI is at "), log.read_text()
            yield Up(process, port, announced.split()[-1], log)
        finally:
            stop_everything(home)


@pytest.fixture
def up(home, tmp_path):
    """`with up() as running:` runs `civiclake up` on `home`. Options are added to its variables."""
    return lambda **variables: running_up(home, tmp_path / "up.log", os.environ | variables)


@pytest.fixture
def browser():
    """Chromium, which may ask only this machine. In CI, its absence is a failure."""
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)


@pytest.fixture
def open_ui(browser, tmp_path):
    """`open_ui(running)` gives a signed-in page, which takes relative paths such as `runs`."""
    pages = []

    def signed_in(running):
        base = f"{running.site}{secret_prefix(running.token)}/"
        page = browser.new_page(base_url=base, viewport={"width": 1500, "height": 950})
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda ask: ask.abort())
        page.set_default_timeout(PATIENCE_MS)
        page.goto(running.link.replace("/?", "/server_info?"))
        pages.append(page)
        return page

    yield signed_in
    for page in pages:
        page.screenshot(path=tmp_path / "last.png")  # to see where a failure stopped


@pytest.fixture
def page(up, open_ui):
    """A signed-in page of the UI of an empty home."""
    with up() as running:
        yield open_ui(running)
