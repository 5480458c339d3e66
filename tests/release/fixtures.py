"""Homes as earlier releases wrote them."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks.harness.release import RELEASE, is_in_history, release_variables, unpack_release
from tests.openarg_assets.ckan_portal import CSV, CkanPortal

WELLS = CSV + b"Este,8\n"


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills, and that all of pytest-xdist's workers share."""
    if not is_in_history():
        pytest.skip(f"release {RELEASE} is not in this checkout's history")
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with folder.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "seen.json").exists():
            make(folder)
    return folder


def written_by(commit, tmp_path_factory):
    return made_once(tmp_path_factory, commit, partial(write_home, commit))


def copy_home(written, home):
    """Make `home` a copy of the release's, and give what the release read from it."""
    shutil.copytree(written / "home", home.path, dirs_exist_ok=True)
    return json.loads((written / "seen.json").read_text())


@pytest.fixture(scope="session")
def written_by_release(tmp_path_factory):
    return written_by(RELEASE, tmp_path_factory)


@pytest.fixture
def release_home(written_by_release, home):
    """Release 0.1.0's. See write_home.py for what it holds. Its portal no longer answers."""
    return copy_home(written_by_release, home)


def write_home(commit, folder):
    variables = release_variables(unpack_release(folder / "source", commit))
    with CkanPortal() as site:
        first_sent = ("GET", "/files/wells", 200)
        site.publish("wells", lambda asked: asked.file(WELLS if first_sent in site.log else CSV))
        site.publish("trees", "especie;altura\nJacarandá;12,5\n".encode("cp1252"))
        seen = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("write_home.py"), site.url],
            env=os.environ | variables | {"CIVICLAKE_HOME": str(folder / "home")},
        )
    (folder / "seen.json").write_bytes(seen)
