"""A home as the last release wrote it."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness.release import RELEASE, is_in_history, release_variables, unpack_release
from tests.openarg_assets.ckan_portal import CSV, CkanPortal

WELLS = CSV + b"Este,8\n"


@pytest.fixture(scope="session")
def written_by_release(tmp_path_factory):
    """Written once, and shared by all of pytest-xdist's workers."""
    if not is_in_history():
        pytest.skip(f"release {RELEASE} is not in this checkout's history")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "release"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "seen.json").exists():
            write_home(folder)
    return folder


@pytest.fixture
def release_home(written_by_release, home):
    """Makes `home` a copy of the release's, and gives what the release read from it.

    See write_home.py for what it holds. Its portal, `city`, no longer answers.
    """
    shutil.copytree(written_by_release / "home", home.path, dirs_exist_ok=True)
    return json.loads((written_by_release / "seen.json").read_text())


def write_home(folder):
    variables = release_variables(unpack_release(folder / "source"))
    with CkanPortal() as site:
        first_sent = ("GET", "/files/wells", 200)
        site.publish("wells", lambda asked: asked.file(WELLS if first_sent in site.log else CSV))
        site.publish("trees", "especie;altura\nJacarandá;12,5\n".encode("cp1252"))
        seen = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("write_home.py"), site.url],
            env=os.environ | variables | {"CIVICLAKE_HOME": str(folder / "home")},
        )
    (folder / "seen.json").write_bytes(seen)
