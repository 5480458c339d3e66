"""`make test-trino`: an outside engine reads the lake through Glue and S3, and must agree."""

import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks.harness.release import release_variables, unpack_release
from catalog_layout.adoption import adopt
from catalog_layout.writes import write
from hospital_lakehouse.models.declarations import models
from hospital_lakehouse.runs.catalog import registered_runs
from tests.catalog_layout.examples import COUNTS, TOTALS, numbers, put_parquet, write_counts
from tests.catalog_layout.trino import running_trino

pytestmark = pytest.mark.skipif(not os.environ.get("TRINO_HOME"), reason="TRINO_HOME is not set")

CHECKOUT = Path(__file__).parents[2]
MEASURES = {
    "(TINY|SMALL|BIG)INT|INTEGER|DECIMAL.*": "sum({})",
    "VARCHAR": "sum(length({}))",
    "DATE|TIMESTAMP": "sum(year({0}) + day({0}))",
    r".*\[\]": "count(DISTINCT {})",
    "BOOLEAN": "count(CASE WHEN {} THEN 1 END)",
}


@pytest.fixture(scope="module")
def trino(aws_server, tmp_path_factory):
    installation = Path(os.environ["TRINO_HOME"]).absolute()
    with running_trino(installation, tmp_path_factory.mktemp("trino"), aws_server) as query:
        yield query


@pytest.fixture
def lake(aws, home, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_FILES", aws.new_bucket())
    monkeypatch.setenv("CIVICLAKE_CATALOG", "glue")
    monkeypatch.setenv("PYICEBERG_CATALOG__CIVICLAKE__TYPE", "glue")
    with home.reopened().lake() as opened:
        yield opened


def measures_of(table):
    yield "count(*)"
    for column in table.all_columns:
        yield f'count("{column.name}")'
        for types, measure in MEASURES.items():
            if re.fullmatch(types, column.type):
                yield measure.format(f'"{column.name}"')


def assert_models_agree(trino, cli, name_in_trino):
    for model in models().values():
        measures = ", ".join(measures_of(model.table))
        (ours,) = cli("sql", f"SELECT {measures} FROM hospital.{model.name}", "--json").json
        (theirs,) = trino(f"SELECT {measures} FROM {name_in_trino(model)}")
        assert [value and Decimal(value) for value in theirs] == list(ours.values()), model.name
        yield f"{name_in_trino(model)}: {theirs[0]:,} rows, {len(theirs)} figures agree"


def test_every_model_of_a_real_hospital(trino, lake, cli):
    cli("hospital", "ingest", os.environ["HOSPITAL_FILE"], "--publisher", "real")
    print(*assert_models_agree(trino, cli, lambda model: model.table), sep="\n")


def test_the_iceberg_tables_with_a_run_of_the_first_release(trino, lake, cli, corpus, tmp_path):
    release = os.environ | release_variables(unpack_release(tmp_path / "release"))
    ingest = ["hospital", "ingest", os.environ["HOSPITAL_FILE"], "--publisher"]
    subprocess.run([sys.executable, "-m", "civiclake", *ingest, "old"], env=release, check=True)
    cli("hospital", "ingest", corpus / "cms/v3.json", "--publisher", "real")
    write_counts(lake, "a/b=c 50%", 1)
    cli("catalog", "iceberg")
    cli(*ingest, "real", "--replace")
    write_counts(lake, "a/b=c 50%", 2, replace=True)
    cli("catalog", "iceberg")
    assert trino("SELECT * FROM iceberg.lab.input_clean_counts") == [[2, "a/b=c 50%"]]
    [[first]] = trino(
        'SELECT min_by(snapshot_id, committed_at) FROM iceberg.lab."input_clean_counts$snapshots"'
    )
    assert trino(f"SELECT n FROM iceberg.lab.input_clean_counts FOR VERSION AS OF {first}") == [[1]]
    print(*assert_models_agree(trino, cli, lambda m: f"iceberg.hospital.{m.name}"), sep="\n")


def test_the_documented_view_shows_only_complete_current_runs(trino, lake, cli, corpus):
    for publisher, name in [("a", "v3.json"), ("a", "v2.json"), ("b", "v2.json"), ("b", "v3.json")]:
        cli("hospital", "ingest", corpus / "cms" / name, "--publisher", publisher)
    newest = max(registered_runs(lake.catalog, ["b"]), key=lambda run: run.recency)
    lake.catalog.unregister([newest.partition(models()["hospital_file"])])  # Its writer has died.
    view, query = re.findall(r"```sql\n(.*?)```", (CHECKOUT / "docs/lake/aws.md").read_text(), re.S)
    trino(view)
    ours = "SELECT publisher_id, count(*) FROM hospital.mart_segmented_dollar_rate GROUP BY 1"
    expected = [list(row.values()) for row in cli("sql", ours, "--json").json]
    assert sorted(trino(query)) == sorted(expected)
    assert len(expected) == 2


def test_awkward_values_replacements_and_adopted_files(trino, lake):
    samples = ["007", "a/b=c", " ñ ", "50%", "é" * 300]
    for number, sample in enumerate(samples):
        write_counts(lake, sample, 99)
        write_counts(lake, sample, number, replace=True)
    put_parquet(lake, f"{COUNTS.location}/sample=theirs/part-0", numbers(5))
    adopt(lake, COUNTS, f"{COUNTS.location}/sample=theirs")
    for total in (1, 2):
        write(lake, TOTALS, numbers(total), replace=True)
    expected = [list(row) for row in enumerate([*samples, "theirs"])]
    assert trino(f"SELECT n, sample FROM {COUNTS} ORDER BY n") == expected
    assert trino(f"SELECT n FROM {TOTALS}") == [[2]]
