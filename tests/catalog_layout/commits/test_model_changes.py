"""Runs outlive the models that they were built with: each record lists its own partitions."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from civiclake.demo import SAMPLES
from hospital_lakehouse.models import declarations
from hospital_lakehouse.runs import identity
from hospital_lakehouse.runs.catalog import registered_runs
from hospital_lakehouse.runs.publication import remove_run

MANUAL = (Path(__file__).parents[3] / "CONTRIBUTING.md").read_text()
MODEL = re.search(r"## Add a model.*?```sql\n(.*?)```", MANUAL, re.S)[1]
INGEST = ("hospital", "ingest", SAMPLES / "birch-harbor.tall.csv", "--publisher", "birch")


@pytest.fixture
def with_new_model(tmp_path):
    def forget_models():
        for module in (declarations, identity):
            for function in vars(module).values():
                getattr(function, "cache_clear", lambda: None)()

    @contextmanager
    def added():
        folder = shutil.copytree(declarations.FOLDER, tmp_path / "models")
        (folder / "mart" / "mart_payer.sql").write_text(MODEL)
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(declarations, "FOLDER", folder)
                forget_models()
                yield
        finally:
            forget_models()

    return added


def count(cli, model):
    return cli("sql", f"SELECT count(*) AS n FROM hospital.{model}", "--json").json[0]["n"]


def assert_model_can_be_added(cli, with_new_model, caplog):
    rates = count(cli, "stg_payer_rate")
    with with_new_model():
        steps = cli("catalog", "rebuild", "--apply", "--json").json["steps"]
        assert {step["action"] for step in steps} == {"declare table"}
        cli("catalog", "check")
        assert (count(cli, "stg_payer_rate"), count(cli, "mart_payer")) == (rates, 0)
        assert re.search("hospital.mart_payer has no rows for .*hospital rebuild", caplog.text)
        cli("hospital", "rebuild")
        caplog.clear()
        assert (count(cli, "stg_payer_rate"), count(cli, "mart_payer") > 0) == (rates, True)
        assert not caplog.text


def test_runs_stay_when_a_model_is_added(cli, with_new_model, caplog):
    cli(*INGEST)
    assert_model_can_be_added(cli, with_new_model, caplog)


def test_the_first_release_s_runs_stay_too(cli, release_home, with_new_model, caplog):
    assert_model_can_be_added(cli, with_new_model, caplog)


def test_runs_stay_when_a_model_is_removed(cli, home, with_new_model):
    with with_new_model():
        rates = cli(*INGEST, "--json").json["rows"]["stg_payer_rate"]
    assert "orphaned table" in cli("catalog", "check", exit_code=1).stdout
    for _ in ("with the catalog", "without it"):
        cli("catalog", "rebuild", "--apply")
        cli("catalog", "check")
        cli("hospital", "verify")
        assert count(cli, "stg_payer_rate") == rates
        (home.path / "catalog.sqlite").unlink()
    cli("catalog", "rebuild", "--apply")
    with home.lake() as lake:
        remove_run(lake, *registered_runs(lake.catalog))
    assert not list(home.path.rglob("*.parquet"))
