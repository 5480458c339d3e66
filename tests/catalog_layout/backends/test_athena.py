"""The view that docs/lake/aws.md gives for Athena must pick the runs that `civiclake sql` shows."""

import re
from pathlib import Path

from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE, price_file

MANUAL = (Path(__file__).parents[3] / "docs/lake/aws.md").read_text()
CURRENT_RUNS = re.search(r"```sql\nCREATE VIEW \S+ AS\n(.*?)```", MANUAL, re.S)[1]


def test_the_view_agrees_after_every_way_of_changing_the_current_run(cli, tmp_path):
    def ingest(content, *options):
        (tmp_path / "prices.json").write_bytes(content)
        return ("hospital", "ingest", tmp_path / "prices.json", "--publisher", "elm", *options)

    steps = [
        lambda: ingest(JANUARY),
        lambda: ingest(JUNE, "--replace"),
        lambda: ingest(JANUARY, "--replace"),
        lambda: ingest(JANUARY, "--as-of", "2026-12-24"),
        lambda: ingest(JANUARY),
        lambda: ingest(price_file(7, updated="")),
        lambda: ("hospital", "remove", "elm", "--file", tmp_path / "prices.json", "--apply"),
    ]
    picked = []
    for step in steps:
        cli(*step())
        ours = cli("sql", "SELECT publisher_id, run_id FROM hospital.hospital_file", "--json").json
        assert cli("sql", CURRENT_RUNS, "--json").json == ours
        picked.append(ours[0]["run_id"])
    assert len(set(picked)) >= 4
