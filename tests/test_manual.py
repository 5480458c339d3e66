"""The guides run as they are written and print what they show, and the manual's links hold."""

import os
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from civiclake.home import Home
from tests.openarg_assets.ckan_portal import CkanPortal

CHECKOUT = Path(__file__).parents[1]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
NEXT = "next-step"
PUPILS = re.compile(r"```\n(year,town,pupils.*?)```", re.DOTALL)


@pytest.fixture
def follow(tmp_path):
    """Runs each `$` line of a guide, and looks for the lines under it in what it printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def follow(text):
        blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
        steps = [step.splitlines() for step in re.split(r"(?m)^\$ ", blocks)[1:]]
        assert steps
        script = "".join(f"{command}\necho {NEXT}\n" for command, *_ in steps)
        ended = subprocess.run(
            ["bash", "-eu", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert ended.returncode == 0, ended.stdout
        for (_, *shown), printed in zip(steps, ended.stdout.split(NEXT), strict=False):
            for line in set(shown) - {"..."}:
                assert " ".join(line.split()) in " ".join(printed.split()), printed

    yield follow
    Home(tmp_path / "lake").embedded_postgres.stop()


def guide(name):
    return (CHECKOUT / "docs" / "guides" / f"{name}.md").read_text()


def test_the_guide_to_a_study(follow, corpus, tmp_path):
    (tmp_path / "cms").symlink_to(corpus)
    (tmp_path / "prices").mkdir()
    for name in "hospital/adventhealth-orlando.json.gz", "market/orlando-regional.json.gz":
        shutil.copy(corpus / name, tmp_path / "prices")
    # The year of a list of hospitals is that in which it is added.
    follow(guide("study-hospitals").replace("hospitals 2027", f"hospitals {date.today().year}"))
    assert "AdventHealth Orlando" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.xlsx").stat().st_size


def test_the_guide_to_a_portal(follow):
    text = guide("keep-a-portal-fresh")
    with CkanPortal() as portal:
        portal.publish("pupils", PUPILS.search(text)[1].encode())
        follow(text.replace("https://data.example.org", portal.url))


def test_the_guide_to_your_own_tables(follow, tmp_path):
    text = guide("register-your-tables")
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake/civiclake.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", text)[1])
    follow(text)


def test_the_guide_to_production(follow):
    follow(guide("run-in-production"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{name}#{anchor}"
