"""The README's examples and the first walk run as they are written, and the manual's links hold."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from civiclake.home import Home
from tests.openarg_assets.ckan_portal import CkanPortal

CHECKOUT = Path(__file__).parents[1]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a folder that has the checkout's samples, and gives what it printed."""
    (tmp_path / "civiclake" / "demo").mkdir(parents=True)
    (tmp_path / "civiclake/demo/hospitals").symlink_to(CHECKOUT / "civiclake/demo/hospitals")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        ended = subprocess.run(
            ["bash", "-eu", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    yield run
    Home(tmp_path / "lake").embedded_postgres.stop()


def examples(page):
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)
    return "".join(block for block in blocks if not block.startswith("make "))


def test_the_readmes_examples_run(shell, tmp_path):
    with CkanPortal() as portal:
        portal.publish("schools")
        printed = shell(examples("README.md").replace("https://data.example.org", portal.url))
    assert "Brain MRI" in printed
    assert "example::schools" in printed
    assert "written: lab_catalog.input_clean_meta" in printed
    assert (tmp_path / "report.html").exists() and (tmp_path / "ranking.xlsx").exists()


def test_the_walk_ends_in_the_ranking_that_it_describes(shell):
    printed = shell(examples("docs/first-ranking.md"))
    walk = (CHECKOUT / "docs/first-ranking.md").read_text()
    cheapest, dearest = re.search(r"index of (\d+), and Birch Harbor of (\d+)", walk).groups()
    ranking = printed[printed.rindex("cheapest first") :]
    assert re.search(rf"Cedar Plains\D+{cheapest} .*Birch Harbor\D+{dearest} ", ranking, re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{name}#{anchor}"
