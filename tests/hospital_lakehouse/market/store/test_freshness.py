"""No figure is stale, and the stored prices and the marts look after themselves."""

import duckdb
import pytest

from catalog_layout.errors import QueryError
from catalog_layout.lake import Lake
from catalog_layout.query.warehouse import export_warehouse
from hospital_lakehouse.errors import HospitalError
from hospital_lakehouse.ingest import ingest
from hospital_lakehouse.market.answers.compare import Question, compare
from hospital_lakehouse.market.store import marts, packs
from hospital_lakehouse.market.tables import workspace
from hospital_lakehouse.market.tables.declarations import views
from hospital_lakehouse.market.views import schemas_with_market
from tests.hospital_lakehouse.market.examples import MART, RULES, MarketLoader, medians, mri

IN_VIEW = "SELECT median FROM hospital.price_comparison WHERE price_type = 'negotiated'"


def pack_files(load):
    files = load.lake.storage.list(packs.FOLDER)
    return sorted(file.key for file in files if file.key.endswith("/contract.parquet"))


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
    assert marts.built_market(load.lake, RULES) is None
    cli("hospital", "market")
    assert marts.built_market(load.lake, RULES).publishers == 1
    cli("catalog", "check")
    assert "needs no change" in cli("catalog", "rebuild").stdout

    load.lake.catalog.drop(MART)
    cli("catalog", "rebuild", "--apply")
    assert load.sql(f"SELECT median FROM {MART} WHERE price_type = 'negotiated'") == [(200,)]


def test_packs_are_reused_merged_and_cleared(load, monkeypatch):
    monkeypatch.setattr(packs, "KEEP_RETIRED_SECONDS", 0)
    monkeypatch.setattr(packs, "MAX_SMALL_PACKS", 1)
    load(mri(100, last_updated_on="2026-01-01"), "alder")
    medians(load)
    first = pack_files(load)
    medians(load)
    assert pack_files(load) == first

    load(mri(200), "alder")
    assert medians(load) == {"alder": 200}
    assert len(pack_files(load)) == 1
    assert pack_files(load) != first

    load(mri(300), "birch")
    medians(load)
    assert medians(load) == {"alder": 200, "birch": 300}
    assert len(pack_files(load)) == 1


@pytest.mark.parametrize("fault", ["pack", "listing", "sql", "killed writer"])
def test_a_faulty_pack_is_built_again(load, monkeypatch, fault):
    monkeypatch.setattr(packs, "KEEP_RETIRED_SECONDS", 0)
    load(mri(100))
    medians(load)
    [pack] = pack_files(load)
    if fault == "sql":
        monkeypatch.setattr(packs, "fingerprint", lambda *steps: "other")
    elif fault == "killed writer":
        load.lake.storage.delete([packs.LISTING])
    else:
        load.lake.storage.write(pack if fault == "pack" else packs.LISTING, b"cut")
    assert medians(load) == {"linden": 100}
    assert pack not in pack_files(load)


def test_a_new_hospital_costs_only_its_own_prices(load):
    load(mri(100), "alder")
    assert not list(load.lake.storage.list(packs.FOLDER))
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
    [stored] = pack_files(load)
    amounts = duckdb.execute("SELECT price FROM read_parquet(?)", [load.lake.storage.uri(stored)])
    assert sorted(amounts.fetchall()) == [(200,), (900,)]
    assert load.sql(f"SELECT DISTINCT publisher_id FROM {MART}") == [("birch",)]


def test_commands_at_once_store_a_run_once(cli, load):
    load(mri(100))
    racers = [cli.start("hospital", "compare", "70551", "--json") for _ in range(3)]
    [(printed, errors)] = {racer.communicate() for racer in racers}
    assert '"median": 100.0' in printed, errors
    assert len(pack_files(load)) == 1


def test_an_empty_home(cli):
    assert "No file has been loaded" in cli("hospital", "compare", "70551", exit_code=1).stderr
    assert cli("hospital", "market", "--json").json["rows"] == 0
    assert cli("hospital", "payers", "--json").json == []
    for view in views():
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
    assert len(pack_files(load)) == 1
    with pytest.raises(QueryError, match="cannot be written"):
        export_warehouse(lake, schemas_with_market(), tmp_path / "warehouse.duckdb")
    lake.close()
    assert not list((tmp_path / "scratch").rglob("*.parquet"))


@pytest.mark.exhaustive
def test_on_s3_and_glue_one_code_reads_few_bytes(corpus, on_aws):
    aws, lake, load = on_aws
    load(mri(100))
    assert medians(load) == {"linden": 100}
    assert [marts.refresh(lake, RULES)[1] for _ in range(2)] == [True, False]
    assert load.sql(f"SELECT min(median) FROM {MART}") == [(100,)]

    ingest(lake, corpus / "market" / "tampa.tall.csv.gz", "tampa")
    medians(load)
    stored = sum(file.size for file in lake.storage.list(packs.FOLDER))
    for ask in (
        lambda: compare(lake, RULES, Question(["70551"])),
        lambda: load.sql(f"{IN_VIEW} AND code_key = 'CPT:70551'"),
    ):
        before = aws.bytes_sent
        assert ask()
        assert aws.bytes_sent - before < stored / 10


def test_a_statement_that_runs_out_of_memory_is_given_more(load, monkeypatch):
    load(mri(100))
    monkeypatch.setattr(workspace, "MEMORY_LIMITS", ("300KB", "400KB"))
    with pytest.raises(HospitalError, match="could not be computed"):
        medians(load)
    monkeypatch.setattr(workspace, "MEMORY_LIMITS", ("300KB", "400KB", "640MB"))
    assert medians(load) == {"linden": 100}
