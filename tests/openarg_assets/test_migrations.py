"""Registries that the earlier releases wrote, with what they got wrong."""

import os
import subprocess
import sys

import msgspec
import pytest

from benchmarks.harness.release import RELEASE, is_in_history, release_variables, unpack_release
from openarg_assets.cleanup.removal import plan_removal
from openarg_assets.health.checks import check_portal_tables
from openarg_assets.landing.outcomes import LINEAGE_COLUMNS, UPGRADE_WARNING
from source_files.tables.options import Dialect, ReadOptions
from tests.openarg_assets.landing.layer import Layer, csv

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


LAND_WITH_GUESSES = """
import sys
from pathlib import Path
from catalog_layout.lake import Lake
from openarg_assets.database import connect
from openarg_assets.landing.land import land
from openarg_assets.landing.outcomes import Arrival
from openarg_assets.marts.definitions import Mart
from openarg_assets.marts.refresh import refresh
from source_files.tables.options import ReadOptions
from source_files.unpack import SourceFile

url, folder = sys.argv[1], Path(sys.argv[2])
with connect(url) as db, Lake.in_folder(folder / "old") as lake:
    for file in sorted(folder.glob("*.csv")):
        name, link = file.stem.partition("-")[0], "https://p.test/a?id=7&wskey=SECRET"
        arrival = Arrival("p", name, SourceFile(file), link, is_download=True)
        view = land(db, arrival, ReadOptions()).tables[0].view
    db.execute("UPDATE cached_datasets SET validators = jsonb_build_object('url', source_url)")
    for name, sql in {
        "by_pattern": "SELECT amount FROM live_tables_by_pattern('p::shr*')",
        "by_view": f"SELECT amount FROM {view}",
        "downstream": "SELECT amount FROM mart.by_view",
        "unrelated": "SELECT amount FROM live_table('p::plain')",
    }.items():
        assert not refresh(db, lake, Mart(name, sql)).error
"""
WARDS = ("North", "South", "East", "West")
FILES = {
    "filled": "sponsor,ward,amount\n"
    + "".join(f"{'' if n % 4 else f'Firm {n}'},{WARDS[n % 4]},{n}.5\n" for n in range(40)),
    "sections": "town,men,women\n"
    + "".join(f"{year},,\nAlba,1,2\nBrea,3,4\nCora,5,6\n" for year in ("North", "South", "East")),
    "plain": csv(1, 2),
    "shrunk-1": csv(*range(9)),
    "shrunk-2": csv(1),
}


@pytest.mark.skipif(not is_in_history(), reason="the releases are not in this checkout")
def test_guesses_are_named_holds_stay_and_marts_know_their_sources(postgres_url, tmp_path):
    for name, content in FILES.items():
        (tmp_path / f"{name}.csv").write_text(content)
    variables = os.environ | release_variables(unpack_release(tmp_path / "release", "1d1e341"))
    command = [sys.executable, "-c", LAND_WITH_GUESSES, postgres_url, tmp_path]
    subprocess.run(command, env=variables, check=True)

    with Layer(postgres_url, tmp_path) as layer:
        for table in (*layer.tables(), *layer.tables("public")):
            assert "SECRET" not in str(layer.rows(f"TABLE {table}")), table
        assert layer.rows("SELECT source_identity, max_rows_lost FROM holds") == [
            ("p::shrunk", 0.5)
        ]
        assert plan_removal(layer.db, "p::shrunk", []).marts == [
            "by_pattern",
            "by_view",
            "downstream",
        ]

        def upgrade_warnings(name, content, options=None):
            table = layer.table(name, content, options=options)
            pairs = zip(table.warning_kinds, table.warnings, strict=True)
            return [warning for kind, warning in pairs if kind == UPGRADE_WARNING]

        assert upgrade_warnings("plain", FILES["plain"]) == []
        for name in ("filled", "sections"):
            [view] = layer.column("SELECT view_name FROM catalog_resources WHERE slug = %s", name)
            rows = f"SELECT to_jsonb(t) - %s::text[] FROM live.{view} t ORDER BY _ingest_row_id"
            before = layer.rows(rows, [*LINEAGE_COLUMNS])
            [warning] = upgrade_warnings(name, FILES[name])
            assert layer.rows(rows, [*LINEAGE_COLUMNS]) != before
            advice = msgspec.toml.decode(warning.rpartition(", set ")[2], type=Dialect)
            assert upgrade_warnings(name, FILES[name], ReadOptions(**advice.stated())) == []
            assert layer.rows(rows, [*LINEAGE_COLUMNS]) == before
