"""No figure is stale, and the stored prices and the marts look after themselves."""

import duckdb
import pytest

from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.query.warehouse import export_warehouse
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market.answers.compare import Question, compare
from hospital_lakehouse.market.answers.scope import Scope, open_market
from hospital_lakehouse.market.answers.study import study_of
from hospital_lakehouse.market.medicare.kinds import MEDICARE
from hospital_lakehouse.market.plans.classify import PlanRules
from hospital_lakehouse.market.reference.adding import Stated, add_reference
from hospital_lakehouse.market.settings import MarketSettings
from hospital_lakehouse.market.store import marts
from hospital_lakehouse.market.tables.declarations import of_kind
from hospital_lakehouse.market.views import schemas_with_market
from hospital_lakehouse.runs.catalog import registered_runs
from tests.hospital_lakehouse.market.examples import (
    MART,
    SETTINGS,
    MarketLoader,
    medians,
    mri,
    priced,
)
from tests.hospital_lakehouse.price_files import hospital
from tests.ui import eventually

IN_VIEW = "SELECT median FROM hospital.price_comparison WHERE price_type = 'negotiated'"


def stored(load):
    """The file of each stored table and publisher."""
    return {
        (table.name, partition.values[0]): partition.file_keys[0]
        for table in of_kind("stored")
        for partition in load.lake.catalog.partitions(table.table)
    }


def market_files(lake):
    files = lake.storage.list("hospital/result-clean")
    return [file for file in files if "/market_" in file.key and file.key.endswith(".parquet")]


def test_a_new_file_shows_at_once_everywhere(cli, home, load):
    load(mri(100, last_updated_on="2026-01-01"))
    assert medians(load) == {"linden": 100}
    assert cli("hospital", "market", "--json").json["status"] == "rebuilt"
    assert cli("hospital", "market", "--json").json["status"] == "unchanged"

    load(mri(200))
    load(mri(50, last_updated_on="2025-01-01"))
    assert load.sql(IN_VIEW) == [(200,)]
    cli("catalog", "export")
    with duckdb.connect(home.warehouse, read_only=True) as warehouse:
        assert warehouse.execute(IN_VIEW).fetchall() == [(200,)]
    assert medians(load) == {"linden": 200}
    built = marts.last_built(load.lake, marts.EVERY_CODE)
    assert built.inputs != marts.current_inputs(load.lake, SETTINGS, marts.EVERY_CODE)
    cli("hospital", "market")
    cli("catalog", "check")
    assert "needs no change" in cli("catalog", "rebuild").stdout

    load.lake.catalog.drop(MART)
    cli("catalog", "rebuild", "--apply")
    assert load.sql(f"SELECT median FROM {MART} WHERE price_type = 'negotiated'") == [(200,)]


def test_a_question_stores_only_what_it_reads_and_only_once(load):
    load(mri(100), "alder")
    load(hospital(priced("70551", 200), priced("10001", 5)), "birch")
    assert stored(load) == {}
    assert medians(load, publishers=["birch"]) == {"birch": 200}
    first = stored(load)
    assert {publisher for _, publisher in first} == {"birch"}
    assert ("other_contract", "birch") not in first
    assert load.sql(f"{IN_VIEW} AND code_key = 'CPT:70551' ORDER BY ALL") == [(100,), (200,)]
    assert ("other_contract", "birch") not in stored(load)
    assert medians(load, "10001") == {"birch": 5}
    assert first.items() < stored(load).items()


def test_a_change_rewrites_only_what_depends_on_it(load, tmp_path):
    def rewritten(settings=SETTINGS):
        before = stored(load)
        marts.refresh(load.lake, settings)
        return {name for name, _ in stored(load).items() - before.items()}

    load(mri(100), "alder")
    load(mri(200, last_updated_on="2026-01-01"), "birch")
    rewritten()
    load(mri(300), "birch")
    assert {publisher for _, publisher in rewritten()} == {"birch"}

    (tmp_path / "rates.csv").write_text("code,amount\n70551,250\n")
    add_reference(load.lake, MEDICARE, [tmp_path / "rates.csv"], Stated(year=2026))
    tables = {table for table, _ in rewritten()}
    assert "line_total" in tables
    assert "common_contract" not in tables
    assert {table for table, _ in rewritten(MarketSettings(mix={"imaging": 1}))} == {"payer_pair"}
    assert ("common_contract", "alder") in rewritten(MarketSettings(PlanRules({"Mine": ["Aetna"]})))


@pytest.mark.parametrize("is_missing", [True, False])
def test_a_damaged_partition_is_named_and_written_again(cli, load, is_missing):
    load(mri(100))
    medians(load)
    key = stored(load)["common_price", "linden"]
    load.lake.storage.delete([key]) if is_missing else load.lake.storage.write(key, b"cut")
    assert "hospital market" in cli("hospital", "compare", "70551", exit_code=1).stderr
    cli("hospital", "market")
    assert medians(load) == {"linden": 100}


def test_a_new_hospital_costs_only_its_own_prices(load):
    load(mri(100), "alder")
    medians(load)
    load.lake.storage.delete(
        [f.key for f in load.lake.storage.list("hospital/input-clean/stg_payer_rate")]
    )
    load(mri(200), "birch")
    assert medians(load) == {"alder": 100, "birch": 200}


def test_a_removed_hospital_leaves_no_price_behind(cli, load):
    load(mri(100), "alder")
    load(mri(200), "birch")
    cli("hospital", "market")
    cli("hospital", "remove", "alder", "--apply")
    assert {file.key for file in market_files(load.lake)} == set(stored(load).values())
    assert {publisher for _, publisher in stored(load)} == {"birch"}
    assert load.sql(f"SELECT DISTINCT publisher_id FROM {MART}") == [("birch",)]


def test_commands_at_once_store_a_run_once(cli, load):
    load(mri(100))
    racers = [cli.start("hospital", "compare", "70551", "--json") for _ in range(3)]
    [(printed, errors)] = {racer.communicate() for racer in racers}
    assert '"median": 100.0' in printed, errors
    assert len(market_files(load.lake)) == len(stored(load))


def test_an_empty_home(cli):
    assert "No file has been loaded" in cli("hospital", "compare", "70551", exit_code=1).stderr
    assert cli("hospital", "market", "--json").json["rows"] == 0
    assert cli("hospital", "payers", "--json").json == []
    for view in of_kind("view", "mart"):
        assert cli("sql", f"FROM hospital.{view.name}", "--format", "json").json == []
    cli("catalog", "check")


@pytest.fixture
def on_aws(tmp_path, monkeypatch):
    from tests.strict_aws import strict_aws

    with strict_aws() as aws:
        monkeypatch.delenv("AWS_PROFILE", raising=False)
        for name, value in aws.environment.items():
            monkeypatch.setenv(name, value)
        aws.empty_glue()
        with Lake(aws.new_bucket(), "glue", tmp_path / "scratch") as lake:
            yield aws, lake, MarketLoader(lake, tmp_path)


@pytest.mark.exhaustive
def test_a_bucket_that_cannot_be_written_answers_from_scratch(on_aws, tmp_path):
    aws, lake, load = on_aws
    load(mri(100), "alder")
    medians(load)
    load(mri(200), "birch")
    aws.is_read_only = True
    assert sorted(load.sql(IN_VIEW)) == [(100,), (200,)]
    assert medians(load) == {"alder": 100, "birch": 200}
    assert {publisher for _, publisher in stored(load)} == {"alder"}
    with pytest.raises(QueryError, match="cannot be written"):
        export_warehouse(lake, schemas_with_market(), tmp_path / "warehouse.duckdb")
    lake.close()
    assert not list((tmp_path / "scratch").rglob("*.parquet"))


@pytest.mark.exhaustive
def test_on_s3_and_glue_one_code_reads_few_bytes(corpus, on_aws):
    aws, lake, load = on_aws
    load(mri(100))
    assert medians(load) == {"linden": 100}
    assert [marts.refresh(lake, SETTINGS, marts.EVERY_CODE)[1] for _ in range(2)] == [True, False]
    assert load.sql(f"SELECT min(median) FROM {MART}") == [(100,)]

    ingest(lake, corpus / "market" / "tampa.tall.csv.gz", "tampa")
    medians(load)
    size = sum(file.size for file in market_files(lake))
    for ask in (
        lambda: compare(lake, SETTINGS, Question(["70551"])),
        lambda: load.sql(f"{IN_VIEW} AND code_key = 'CPT:70551'"),
    ):
        before = aws.bytes_sent
        assert ask()
        assert aws.bytes_sent - before < size / 3


def test_the_market_keeps_to_the_memory_limit(cli, home, load):
    load(mri(100))
    home.settings_file.write_text('memory_limit = "300KB"\n')
    assert "within memory_limit" in cli("hospital", "compare", "70551", exit_code=1).stderr


def test_a_removal_waits_for_a_question_that_has_chosen_its_hospitals(cli, load):
    load(mri(100), "alder")
    load(mri(200), "birch")
    with open_market(load.lake, SETTINGS, Scope()) as market:
        removal = cli.start("hospital", "remove", "alder", "--apply")
        eventually(lambda: not registered_runs(load.lake.catalog, ["alder"]))
        assert {row["publisher_id"] for row in study_of(market).prices()} == {"alder", "birch"}
    removal.communicate()
    assert removal.returncode == 0
    assert not [file for file in market_files(load.lake) if "alder" in file.key]
