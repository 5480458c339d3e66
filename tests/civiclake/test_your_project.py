"""The examples of docs/running/your-project.md, as they are written there."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

from civiclake.definitions import build_definitions

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def project(tmp_path):
    page = (CHECKOUT / "docs/running/your-project.md").read_text()
    for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", page):
        (tmp_path / name).write_text(code)
    sample = CHECKOUT / "civiclake" / "demo" / "hospitals" / "alder-creek.2026.json"
    shutil.copy(sample, tmp_path / "prices.json")
    return tmp_path


def test_a_users_asset_joins_the_graph(project, home):
    defs = runpy.run_path(str(project / "my_definitions.py"))["defs"]
    dg.Definitions.validate_loadable(defs)
    key = dg.AssetKey("hospital_count")
    job = defs.resolve_implicit_global_asset_job_def()
    [made] = job.execute_in_process(asset_selection=[key]).asset_materializations_for_node(
        "hospital_count"
    )
    assert made.metadata["hospitals"].value == 0
    [parent] = defs.resolve_asset_graph().get(key).parent_keys
    assert parent in build_definitions().resolve_all_asset_keys()
    assert not home.embedded_postgres.is_running()


def test_a_resource_can_be_replaced(home):
    own = DuckDBResource(database=":memory:")
    assert build_definitions(resources={"duckdb": own}).resources["duckdb"] is own


def test_the_fixture_runs_a_users_test_apart_from_their_lake(project, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_FILES", str(project / "production"))
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp", project / "temp"]
    ended = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert "1 passed" in ended.stdout, ended.stdout
    assert not (project / "production").exists()
