"""A registry that the last release wrote, with what it got wrong."""

import os
import subprocess
import sys

import pytest

from benchmarks.harness.release import RELEASE, is_in_history, release_variables, unpack_release
from openarg_assets.health.checks import check_portal_tables
from tests.openarg_assets.landing.layer import Layer

LAND = """
import sys
from pathlib import Path
from openarg_assets.database import connect
from openarg_assets.landing import land
from openarg_assets.readers.table import ReadOptions
from openarg_assets.records import Arrival

url, file = sys.argv[1], Path(sys.argv[2])
with connect(url) as db:
    for name, text in [
        ("2021", "Barrio,Casos\\nNorte,1\\n"),
        ("2021", "Barrio,Casos,Casos (%)\\nNorte,120,12\\n"),
        ("2022", "Barrio,Casos (%),Casos\\nNorte,20,205\\n"),
        ("cached", "Barrio,Casos (%),Casos\\nNorte,30,305\\n"),
    ]:
        file.write_text(text)
        arrival = Arrival("p", name, file, f"https://p.test/a?year={name}&sig=SECRET")
        land(db, arrival, ReadOptions(), use_raw_layer=name != "cached")
"""


@pytest.mark.skipif(not is_in_history(), reason=f"release {RELEASE} is not in this checkout")
def test_names_headers_and_drift_are_kept_and_credentials_are_not(postgres_url, tmp_path):
    variables = os.environ | release_variables(unpack_release(tmp_path / "release"))
    command = [sys.executable, "-c", LAND, postgres_url, tmp_path / "file.csv"]
    subprocess.run(command, env=variables, check=True)

    with Layer(postgres_url, tmp_path) as layer:
        for table in (*layer.tables(), *layer.tables("public")):
            assert "SECRET" not in str(layer.rows(f"TABLE {table}")), table
        found = {check.name: each for check, each in check_portal_tables(layer.db, "p").items()}
        assert found["no_schema_drift"] == [("p::2021", "v2: casos_2 was added")]
        assert found["has_lineage"] == found["rows_reconcile"] == []

        layer.refresh("SELECT casos, _source_url FROM live_tables_by_pattern('p::*')")
        assert layer.rows("TABLE mart.m ORDER BY 1") == [
            (cases, f"https://p.test/a?year={name}&sig=REDACTED")
            for cases, name in ((120, "2021"), (205, "2022"), (305, "cached"))
        ]
        view = layer.table("2022", "Barrio,Casos,Casos (%)\nNorte,206,21\n").view
        assert layer.rows(f"SELECT casos, casos_2 FROM {view}") == [(21, 206)]
