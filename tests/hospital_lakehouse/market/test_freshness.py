"""No figure is stale, and the price index and the mart look after themselves."""

import duckdb
import pytest

from catalog_layout.lake import Lake
from hospital_lakehouse.market import index, mart
from hospital_lakehouse.market.table import MART
from tests.hospital_lakehouse.core.loading import Loader
from tests.hospital_lakehouse.market.examples import medians, mri

IN_VIEW = "SELECT median FROM hospital.price_comparison WHERE price_type = 'fee schedule'"


def packs(load):
    files = load.lake.storage.list(index.FOLDER)
    return sorted(file.key for file in files if file.key != index.LISTING)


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
    assert mart.is_stale(load.lake)
    cli("hospital", "market")
    assert not mart.is_stale(load.lake)
    cli("catalog", "check")
    assert "needs no change" in cli("catalog", "rebuild").stdout

    load.lake.catalog.drop(MART)
    cli("catalog", "rebuild", "--apply")
    assert load.sql(f"SELECT median FROM {MART} WHERE price_type = 'fee schedule'") == [(200,)]


def test_the_index_is_reused_merged_and_cleared(load, monkeypatch):
    monkeypatch.setattr(index, "KEEP_RETIRED_SECONDS", 0)
    monkeypatch.setattr(index, "MAX_SMALL_PACKS", 1)
    load(mri(100, last_updated_on="2026-01-01"), "alder")
    medians(load)
    first = packs(load)
    medians(load)
    assert packs(load) == first

    load(mri(200), "alder")
    assert medians(load) == {"alder": 200}
    assert len(packs(load)) == 1
    assert packs(load) != first

    load(mri(300), "birch")
    medians(load)
    assert len(packs(load)) == 2
    assert medians(load) == {"alder": 200, "birch": 300}
    assert len(packs(load)) == 1


@pytest.mark.parametrize("fault", ["pack", "listing", "sql", "killed writer"])
def test_a_faulty_index_is_built_again(load, monkeypatch, fault):
    load(mri(100))
    medians(load)
    [pack] = packs(load)
    if fault == "sql":
        monkeypatch.setattr(index, "fingerprint", lambda *steps: "other")
    elif fault == "killed writer":
        load.lake.storage.delete([index.LISTING])
    else:
        load.lake.storage.write(pack if fault == "pack" else index.LISTING, b"cut")
    assert medians(load) == {"linden": 100}
    assert pack not in packs(load)


def test_commands_at_once_index_a_run_once(cli, load):
    load(mri(100))
    racers = [cli.start("hospital", "compare", "70551", "--json") for _ in range(3)]
    [(printed, errors)] = {racer.communicate() for racer in racers}
    assert '"median": 100' in printed, errors
    assert len(packs(load)) == 1


def test_an_empty_home(cli):
    assert "No file has been loaded" in cli("hospital", "compare", "70551", exit_code=1).stderr
    assert cli("hospital", "market", "--json").json["rows"] == 0
    assert cli("hospital", "payers", "--json").json == []
    for view in ("price_comparison", "contract_price", "payer", "rate_change"):
        assert cli("sql", f"FROM hospital.{view}", "--format", "json").json == []
    cli("catalog", "check")


@pytest.mark.exhaustive
def test_on_s3_and_glue(tmp_path, monkeypatch):
    from tests.strict_aws import strict_aws

    with strict_aws() as aws:
        monkeypatch.delenv("AWS_PROFILE", raising=False)
        for name, value in aws.environment.items():
            monkeypatch.setenv(name, value)
        with Lake(aws.new_bucket(), "glue", tmp_path / "scratch") as lake:
            load = Loader(lake, tmp_path)
            load(mri(100))
            assert medians(load) == {"linden": 100}
            assert [mart.refresh(lake)[1] for _ in range(2)] == [True, False]
            assert load.sql(f"SELECT min(median) FROM {MART}") == [(100,)]
