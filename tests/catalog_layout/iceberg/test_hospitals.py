"""`civiclake catalog iceberg` on a whole home: Polars must agree with `civiclake sql`."""

import re
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from catalog_layout.schema.field_ids import FIELD_ID, field_id
from hospital_lakehouse.models.declarations import models
from tests.hospital_lakehouse.sources.examples import JANUARY, JUNE

RATES = "hospital.stg_payer_rate"
MANUAL = (Path(__file__).parents[3] / "docs/lake/iceberg.md").read_text()


@pytest.fixture
def ingest(cli, tmp_path):
    def run(content, publisher, *options):
        (tmp_path / "prices.json").write_bytes(content)
        cli("hospital", "ingest", tmp_path / "prices.json", "--publisher", publisher, *options)

    return run


def assert_agree(cli, engine, name, ours):
    """On the number of rows, of values in each column, and the exact sum of each amount."""
    frame = engine.scan(name).collect()
    exact = [c for c, kind in frame.schema.items() if kind.is_integer() or kind.is_decimal()]
    theirs = [
        len(frame),
        *(frame[c].count() for c in frame.columns),
        *(frame[c].sum() for c in exact),
    ]
    measures = [
        *(f'count("{c}")' for c in frame.columns),
        *(f'coalesce(sum("{c}"), 0)' for c in exact),
    ]
    [row] = cli("sql", f"SELECT count(*), {', '.join(measures)} FROM {ours}", "--json").json
    assert theirs == list(row.values()), name


def test_all_that_the_first_release_wrote_and_a_new_run(cli, home, release_home, ingest, outsider):
    ingest(JANUARY, "newcomer")
    cli("hospital", "market")
    refreshed = {each["table"] for each in cli("catalog", "iceberg", "--json").json}
    cli("catalog", "iceberg", "--check")
    engine = outsider(home.path / "iceberg.sqlite")
    ours = {f"hospital.{name}": f"hospital.{name}" for name in models()}
    for listed in cli("catalog", "list", "--json").json:
        tributary, _, folder = listed["location"].split("/")
        if folder not in models():
            name = folder if tributary == "hospital" else listed["table"].partition(".")[2]
            ours[f"{tributary}.{name}"] = listed["table"]
    assert refreshed == ours.keys()
    assert {"hospital", "openarg"} < {name.partition(".")[0] for name in refreshed}
    assert "hospital.mart_price_comparison" in refreshed
    for name, table in ours.items():
        assert_agree(cli, engine, name, table)


@pytest.mark.exhaustive
def test_a_hospital_on_s3_and_glue(cli, aws, ingest, outsider, monkeypatch):
    monkeypatch.setenv("CIVICLAKE_FILES", aws.new_bucket())
    monkeypatch.setenv("CIVICLAKE_CATALOG", "glue")
    monkeypatch.setenv("PYICEBERG_CATALOG__CIVICLAKE__TYPE", "glue")
    for content in (JANUARY, JUNE):
        ingest(content, "elm")
        cli("catalog", "iceberg")
    cli("catalog", "iceberg", "--check")
    for name in models():
        assert_agree(cli, outsider(aws=aws), f"hospital.{name}", f"hospital.{name}")


def test_time_travel_clean_up_and_removal(cli, home, ingest, outsider, tmp_path, monkeypatch):
    def cleaned():
        return [
            r["status"]
            for r in cli("hospital", "cleanup", "--soak-days", 0, "--apply", "--json").json
        ]

    def amounts(**options):
        frame = engine.scan(RATES, **options).select("publisher_id", "standard_charge_dollar")
        return sorted(frame.collect().rows())

    ingest(JANUARY, "elm", "--as-of", "2026-02-01")
    ingest(JANUARY, "oak")
    cli("catalog", "iceberg")
    engine = outsider(home.path / "iceberg.sqlite")
    ingest(JANUARY, "elm", "--as-of", "2026-02-02")
    ingest(JUNE, "elm")
    assert RATES in cli("catalog", "iceberg", "--check", exit_code=1).stdout
    cli("catalog", "iceberg")
    assert cleaned() == ["soaking"]
    assert amounts(snapshot_id=engine.snapshots(RATES)[0]) == [("elm", 100), ("oak", 100)]
    assert amounts() == [("elm", 200), ("elm", 300), ("oak", 100)]
    (tmp_path / "lake").symlink_to(home.path)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], {})

    cli("hospital", "market")
    cli("catalog", "iceberg")
    cli("hospital", "remove", "oak", "--apply")
    assert (amounts(), len(engine.snapshots(RATES))) == ([("elm", 200), ("elm", 300)], 1)
    market = engine.scan("hospital.mart_price_comparison").collect()
    assert set(market["publisher_id"]) == {"elm"}
    assert len(engine.snapshots("hospital.mart_price_comparison")) == 1
    assert cleaned() == ["removed"]
    cli("catalog", "iceberg", "--check")


def test_a_run_s_files_have_field_ids_and_statistics_of_their_partition(home, ingest):
    ingest(JANUARY, "elm")
    for path in home.path.glob("files/hospital/*-clean/*/publisher_id=elm/**/*.parquet"):
        footer = pq.read_metadata(path)
        for field in footer.schema.to_arrow_schema():
            assert int(field.metadata[FIELD_ID.encode()]) == field_id(field.name)
        for group in footer.to_dict()["row_groups"]:
            [column] = (c for c in group["columns"] if c["path_in_schema"] == "publisher_id")
            assert (column["statistics"]["min"], column["statistics"]["max"]) == ("elm", "elm")
    assert pl.read_parquet(path, hive_partitioning=False).width > 4


def test_a_removed_benchmark_leaves_the_mirror_at_once(cli, home, outsider, tmp_path):
    (tmp_path / "own.csv").write_text("code,amount\n70551,300\n")
    for year in (2025, 2026):
        cli("hospital", "benchmark", "add", tmp_path / "own.csv", "--name", "own", "--year", year)
    cli("catalog", "iceberg")
    cli("hospital", "benchmark", "remove", "own", "--year", 2026, "--apply")
    rates = outsider(home.path / "iceberg.sqlite").scan("hospital.medicare_rate").collect()
    assert set(rates["year"]) == {2025}
    cli("hospital", "benchmark", "remove", "own", "--apply")
    cli("catalog", "check")
