"""A user's table, with the numbered markers that earlier releases gave it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.harness import release
from civiclake.migration import commit_records
from tests.catalog_layout.examples import COUNTS, files_of, let_time_pass, rows_of

ROWS = [(1, "replaced"), (2, "adopted"), (3, "superseded"), (4, "killed")]


@pytest.mark.parametrize("commit", release.RELEASES.values())
def test_each_kind_of_history_survives(cli, home, tmp_path, monkeypatch, commit):
    if not release.is_in_history():
        pytest.skip(f"release {commit} is not in this checkout's history")
    variables = release.release_variables(release.unpack_release(tmp_path / "source", commit))
    script = [sys.executable, Path(__file__).with_name("write_tables.py"), commit]
    subprocess.run(script, env=os.environ | variables, check=True, capture_output=True)

    with home.reopened().lake() as lake:
        commit_records.migrate(lake)  # A second time changes nothing.
        assert rows_of(lake, COUNTS) == ROWS
        cli("catalog", "check")
        registered = cli("catalog", "register", COUNTS, "--json").json
        assert [each["status"] for each in registered] == ["unchanged", "unchanged"]
        lake.catalog.drop(COUNTS)
        let_time_pass(monkeypatch, days=2)
        cli("catalog", "rebuild", "--apply")
        assert rows_of(lake, COUNTS) == ROWS
        # The replaced versions have gone, unless the release's Iceberg mirror names them.
        is_mirrored = (home.path / "iceberg.sqlite").exists()
        assert sum(key.endswith(".parquet") for key in files_of(lake)) == (7 if is_mirrored else 5)
    cli("catalog", "iceberg")
    cli("catalog", "iceberg", "--check")
