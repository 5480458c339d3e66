"""We report each broken rule of CMS's, and none on a file that keeps them.

`make test-validator` also runs CMS's own validator on every file, and rewrites
docs/hospitals/cms-rules.md.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.hospital_lakehouse.models.cms_rules import ALERTS, BROKEN, KEPT, our_report

PAGE = Path(__file__).parents[3] / "docs/hospitals/cms-rules.md"
TABLES_BEGIN = "## Broken rules"


def each_file(cases):
    """The quick run takes one layout of each case, a different one each time."""
    for number, case in enumerate(cases):
        for index, layout in enumerate(case.files):
            marks = [] if index == number % len(case.files) else [pytest.mark.exhaustive]
            yield pytest.param(case, layout, id=f"{case.rule}-{layout}", marks=marks)


@pytest.mark.parametrize(("case", "layout"), list(each_file([*BROKEN, *ALERTS, *KEPT])))
def test_our_report(load, case, layout):
    reported, errors = our_report(load, case.files[layout], "linden")
    assert not case.reported_as or case.reported_as in reported
    assert bool(errors) == (case in BROKEN), errors


@pytest.mark.skipif("CMS_VALIDATOR" not in os.environ, reason="run by `make test-validator`")
def test_cms_validator_agrees(tmp_path):
    cases = [*BROKEN, *ALERTS, *KEPT]
    for number, case in enumerate(cases):
        for layout, content in case.files.items():
            (tmp_path / f"{number}.{layout}").write_bytes(content)
    script = Path(__file__).with_name("run_cms_validator.cjs")
    command = ["node", script, Path(os.environ["CMS_VALIDATOR"]).absolute(), tmp_path]
    verdicts = json.loads(subprocess.check_output(command))
    sections = {
        TABLES_BEGIN: (BROKEN, "error"),
        "## Alerts": (ALERTS, "alert"),
        "## Files that keep the rules": (KEPT, "valid"),
    }
    lines, disagreements = [], []
    for title, (listed, expected) in sections.items():
        lines += [
            title,
            "",
            "| Case | Layouts | CMS's validator | civiclake |",
            "|---|---|---|---|",
        ]
        for case in listed:
            found = {verdicts[f"{cases.index(case)}.{layout}"] for layout in case.files}
            if found != {expected}:
                disagreements.append((case.rule, found))
            ours = f"`{case.reported_as}`" if case.reported_as else "no error"
            lines.append(f"| {case.rule} | {', '.join(case.files)} | {expected} | {ours} |")
        lines.append("")
    assert not disagreements
    PAGE.write_text(PAGE.read_text().partition(TABLES_BEGIN)[0] + "\n".join(lines))
